//! Schedules: each time fires once, and missed times collapse.

use super::*;

const HOUR: Millis = 3_600_000;

fn add(w: &World, cron: &str) -> Schedule {
    let (cron, timezone, owner) = (Some(cron), Some("America/New_York"), Some(&w.lead));
    w.ok(|tx| tx.add_schedule(NewSchedule { cron, timezone, owner, prompt: "look", ..NewSchedule::default() }))
}

fn firings(w: &World) -> Vec<(String, u64)> {
    let firing = |news| match news {
        News::ScheduledPrompt { due, missed, .. } => (due, missed),
        other => panic!("{other:?}"),
    };
    w.read(&w.lead).into_iter().map(firing).collect()
}

#[test]
fn a_year_in_new_york_fires_once_a_day() {
    for (cron, on_a_changing_day) in
        [("30 2 * * *", "2027-03-14T03:00:00-04:00"), ("30 1 * * *", "2027-11-07T01:30:00-04:00")]
    {
        let w = World::new();
        let (id, mut fired) = (add(&w, cron).id, Vec::new());
        while let next = w.schedule(&id).unwrap().unwrap().next
            && next < time("2028-01-01T05:00:00Z")
        {
            for now in [next - 1, next, next, next + HOUR] {
                w.clock.0.set(now);
                w.ok(|tx| tx.fire(&id, w.lead.id));
            }
            fired.extend(firings(&w));
        }
        let days: std::collections::BTreeSet<_> = fired.iter().map(|(due, _)| &due[..10]).collect();
        assert_eq!((fired.len(), days.len()), (365, 365), "{cron}");
        assert!(fired.iter().all(|firing| firing.1 == 0) && fired.contains(&(on_a_changing_day.into(), 0)), "{cron}");
    }
}

#[test]
fn missed_times_make_one_firing_that_waits_for_the_turn_to_end() {
    let w = World::new();
    let id = add(&w, "0 * * * *").id;
    w.ok(|tx| tx.set_phase(w.lead.id, Phase::Open));
    for hours in [365 * 24, 2] {
        w.pass(hours * HOUR);
        w.ok(|tx| tx.fire(&id, w.lead.id));
    }
    assert_eq!(firings(&w), []);
    assert_eq!(firings(&w), [("2027-01-01T01:00:00-05:00".into(), 365 * 24 + 1)]);
}

#[test]
fn a_single_time_fires_once_and_can_be_taken_back() {
    let w = World::new();
    let new = NewSchedule { id: Some("tea"), at: Some("+90s"), prompt: "tea", ..NewSchedule::default() };
    assert_eq!(w.ok(|tx| tx.add_schedule(new)).in_words(), "once");
    w.refuses("in use", |tx| tx.add_schedule(new));
    w.refuses("either", |tx| tx.add_schedule(NewSchedule { at: None, ..new }));
    w.ok(|tx| tx.set_last_answer(w.lead.id, &last_answer("tea", "green")));
    assert_eq!(w.schedules(None).unwrap()[0].last_answer.as_deref(), Some("green"));
    assert_eq!(w.schedules(Some(&w.id)).unwrap(), []);
    w.pass(90_000);
    w.ok(|tx| tx.fire("tea", w.lead.id));
    assert_eq!((w.all_schedules().unwrap().len(), w.unread(w.lead.id).unwrap().len()), (0, 1));
    w.ok(|tx| tx.remove_schedule("tea"));
    assert_eq!(firings(&w), []);
    w.refuses("no schedule", |tx| tx.remove_schedule("tea"));
}

#[test]
fn a_schedule_whose_zone_cannot_be_read_is_kept_and_does_not_fire() {
    let w = World::new();
    let id = add(&w, "0 * * * *").id;
    let move_to = |zone: &str| w.run("UPDATE schedules SET timezone = ?", [zone]).unwrap();
    move_to("Mars/Olympus");
    w.pass(HOUR);
    w.refuses("Mars/Olympus", |tx| tx.fire(&id, w.lead.id));
    assert!(w.schedule_named(&id).unwrap().in_words().starts_with("unreadable"));
    assert_eq!(firings(&w), []);
    move_to("UTC");
    w.ok(|tx| tx.fire(&id, w.lead.id));
    assert_eq!((firings(&w).len(), w.all_schedules().unwrap().len()), (1, 1));
}
