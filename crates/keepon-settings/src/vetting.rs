//! Puts the project's files through the gate, and takes out of them what is not trusted.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::layer::{Layer, Origin, combine};
use crate::servers::Servers;
use crate::trust::Gate;
use crate::variables::{SWITCHES, is_on};
use crate::{Error, Gated, ProjectFiles, Trust};

pub(crate) struct Vetted {
    pub gated: Gated,
    pub warnings: Vec<String>,
    pub untrusted_roles: Vec<PathBuf>,
    pub cloud_awaits_trust: bool,
}

/// The files of a subfolder have a gate and a digest of their own, so that trust in one place holds in the others.
pub(crate) fn vet(
    layers: &mut [Layer],
    servers: &mut Servers,
    files: ProjectFiles,
    roles: &[(PathBuf, Value)],
    trust: &Trust,
) -> Result<Vetted, Error> {
    let personal = layers.iter().take_while(|layer| layer.origin == Origin::Personal).count();
    let own = combine(layers.iter().filter(|layer| layer.origin == Origin::Personal))?.permissions;
    let own_plugins = layers[personal - 1].plugins.clone();
    let name = |file: &Path| {
        let inside = file.strip_prefix(files.checkout).or_else(|_| file.strip_prefix(files.main));
        inside.unwrap_or(file).to_string_lossy().into_owned()
    };
    let mut vetted = Vetted {
        gated: Gated::default(),
        warnings: Vec::new(),
        untrusted_roles: Vec::new(),
        cloud_awaits_trust: false,
    };
    let mut gates = Vec::new();
    for origin in [Origin::Project, Origin::Folder] {
        let (mut gate, mut sifted) = (Gate::default(), Vec::new());
        for layer in layers.iter_mut().filter(|layer| layer.origin == origin) {
            let name = name(&layer.file);
            gate.access(&name, &layer.access);
            gate.variables(&name, &layer.content["env"], &layer.access);
            gate.plugins(&name, layer.plugins.iter().filter(|entry| !own_plugins.contains(entry)));
            sifted.push((gate.sift(&name, &layer.content, &own), layer));
        }
        let (file, shared) = servers.of(origin);
        gate.servers(&name(file), shared);
        let is_here = |(file, _): &&(PathBuf, Value)| {
            file.starts_with(files.checkout.join(".claude")) == (origin == Origin::Project)
        };
        roles.iter().filter(is_here).for_each(|(file, hooks)| gate.role(&name(file), hooks));

        let (gated, is_mostly_trusted, warning) = gate.close(trust, origin == Origin::Folder);
        if !is_mostly_trusted {
            shared.clear();
        }
        for (content, layer) in sifted.into_iter().filter(|_| !gated.trusted) {
            if !is_mostly_trusted {
                layer.content = content;
            }
            layer.content["env"] = json!({});
            layer.plugins.retain(|entry| own_plugins.contains(entry));
            let variables = std::mem::take(&mut layer.access).variables;
            vetted.cloud_awaits_trust |=
                SWITCHES.iter().any(|(switch, _)| variables.get(*switch).is_some_and(|value| is_on(value)));
        }
        vetted
            .untrusted_roles
            .extend(roles.iter().filter(is_here).filter(|_| !gated.trusted).map(|(file, _)| file.clone()));
        vetted.warnings.extend(warning);
        gates.push(gated);
    }
    vetted.gated = gates.into_iter().reduce(|top, folder| top.with_folder(folder, trust)).unwrap_or_default();
    Ok(vetted)
}
