//! Cost over time.

use std::collections::BTreeMap;

use keepon_text::dollars;

use super::axis::{Axis, LEFT, Tick};
use crate::history::History;

const TOP: i64 = 14;
const BOTTOM: i64 = 170;

pub(super) struct Curve {
    pub line: String,
    pub area: String,
    pub times: Vec<Tick>,
    pub amounts: Vec<Tick>,
}

impl Curve {
    /// `None` if nothing had a price.
    pub fn of(history: &History) -> Option<Self> {
        let total = history.costs.last().map(|cost| cost.1).filter(|total| total.is_normal() && *total > 0.0)?;
        let (axis, step) = (Axis::new(history.elapsed), round_up(total / 4.0));
        let steps = (total / step).ceil();
        let y = |cost: f64| BOTTOM as f64 - cost / (steps * step) * (BOTTOM - TOP) as f64;
        let by_pixel: BTreeMap<_, _> = history.costs.iter().map(|&(time, cost)| (axis.x(time), y(cost))).collect();
        let stairs: String = by_pixel.iter().map(|(x, y)| format!("H{x}V{y:.1}")).collect();
        let line = format!("M{LEFT} {BOTTOM}{stairs}H{}", axis.x(history.elapsed));
        let amounts = (0..=steps as u8).map(|n| f64::from(n) * step);
        Some(Self {
            area: format!("{line}V{BOTTOM}Z"),
            line,
            times: axis.ticks(),
            amounts: amounts.map(|cost| Tick { at: y(cost) as i64, label: dollars(cost) }).collect(),
        })
    }
}

/// The next number that is 1, 2 or 5 times a power of ten.
fn round_up(number: f64) -> f64 {
    let power = 10f64.powf(number.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&round| round >= number).unwrap_or(10.0 * power)
}
