//! Manifests, judged as if they were applied: to the cluster, or with none to each other.

use std::collections::BTreeSet;

use cmmc_shared::{
    api::{Name, Object, ObjectRef, Reason, State},
    plan::{Block, Plan},
};

use super::{
    Model, Plans,
    answer::{Answer, Verdict},
    contract,
};
use crate::{
    connect::{Connection, NO_CLUSTER, Resource},
    error::{Error, Result},
    load::{Unwatched, World, files::Files, manifests::Manifests, preview::Preview},
    output::{self, Finding},
};

pub async fn explain(connection: &Connection, files: &Files, local: bool) -> Result<Model> {
    let cluster = (!local).then(|| connection.open()).transpose();
    let namespace = cluster.iter().flatten().map(|cluster| &*cluster.namespace).next();
    let manifests = files.read(namespace.or(connection.namespace.as_deref()).unwrap_or("default"))?;
    if manifests.objects().next().is_none() {
        output::warn(&manifests.warnings);
        return Err(Error::new(
            "there is no ConfigMap or Secret in these files",
            "-R reads the folders within a folder; `render` and `diff` judge a MergeTarget alone",
        ));
    }
    let has_rules = manifests.merge_sources().next().is_some();
    let (mut world, names): (_, Vec<_>) = match cluster {
        Ok(Some(cluster)) => {
            let preview = Preview::load(&cluster, &manifests).await?;
            let watched: Vec<_> = preview.touched.into_iter().filter(|name| preview.after.is_watched(name)).collect();
            let mut world = preview.after;
            let mut model = judge(&mut world, &watched, &manifests);
            // Resources among the files are newer than any contract.
            let has_resources = has_rules || manifests.merge_targets().next().is_some();
            if !(has_resources || world.has_all(Resource::MergeTargets) && world.has_all(Resource::MergeSources)) {
                let judge = |world: &World, plans: &Plans, object: &Object| answer(world, plans, object, &manifests);
                contract::refine(&cluster, &manifests, &mut model, judge).await?;
            }
            return Ok(model);
        }
        // A cluster that is named and fails must not weaken the gate.
        Err(error) if !error.message.starts_with(NO_CLUSTER) => return Err(error),
        _ if has_rules => {
            let mut world = manifests.world();
            world.warnings.extend((!local).then(|| "there is no kubeconfig, so only these files were compared".into()));
            (world, manifests.merge_targets().map(|each| each.name()).collect())
        }
        _ => {
            return Err(Error::new(
                "there is no cluster to ask, and no MergeSource in these files",
                "pass the MergeTarget and its MergeSources with -f too, or use a kubeconfig",
            ));
        }
    };
    Ok(judge(&mut world, &names, &manifests))
}

fn judge(world: &mut World, names: &[Name], manifests: &Manifests) -> Model {
    for name in names {
        world.warnings.extend(world.caveat(name));
        // A team must be able to check its fix while it is pinned.
        for id in manifests.objects().map(Object::id) {
            let pins = world.catalog.merge_targets.get_mut(name).into_iter().flat_map(|it| it.unpin(&id.name));
            world.warnings.extend(pins.map(|pin| format!("{}, key {}: {}", id.name, pin.key, pin.remark())));
        }
        if world.overlook_unread(&world.catalog.merge_targets[name].clone()) {
            world.warnings.push(format!("conflicts in {name} with what you may not read are not checked"));
        }
    }
    let plans = world.settle(names);
    let mut model =
        Model { warnings: world.warnings.clone(), problems: manifests.problems.clone(), ..Model::default() };
    for (name, plan) in plans.iter().filter(|(name, _)| manifests.origin("MergeTarget", &name.to_string()).is_some()) {
        let own: Vec<_> = plan.all_warnings().into_iter().filter(|warning| warning.source.is_none()).collect();
        model.warnings.extend(output::warnings_of(name, &own));
    }
    let mut seen = BTreeSet::new();
    for id in manifests.objects().map(Object::id).filter(|id| seen.insert(id.clone())) {
        model.items.extend(world.object(&id).map(|object| answer(world, &plans, object, manifests)));
    }

    let broken = plans.iter().flat_map(|(name, plan)| world.findings(name, plan));
    let broken = broken.filter(|finding| finding.reason == Reason::InvalidSettings.to_string());
    let astray = manifests.merge_sources().filter_map(|each| Finding::of_merge_source(&world.catalog, each));
    let astray = astray.filter(|it| it.reason != "targetNotFound" || world.has_all(Resource::MergeTargets));
    for mut finding in broken.chain(astray).chain(world.unwatched.iter().map(Unwatched::finding)) {
        manifests.locate(&mut finding);
        let mut reported = model.items.iter().flat_map(|answer| &answer.problems);
        if finding.at.is_some()
            && !reported.any(|reported| (&reported.source, &reported.message) == (&finding.source, &finding.message))
        {
            model.problems.push(finding);
        }
    }
    model
}

fn answer(world: &World, plans: &Plans, object: &Object, manifests: &Manifests) -> Answer {
    let mut answer = Answer::new(world, plans, object, Some(manifests));
    answer.conclude(world, object, is_open(world, object));
    if answer.verdict == Verdict::Merged {
        answer.verdict = Verdict::Accepted;
    } else if answer.verdict == Verdict::Held && plans.values().any(|plan| skips(plan, &object.id())) {
        answer.verdict = Verdict::Unknown;
        answer.message = "It cannot be checked while its key is held like this.".into();
    }
    answer
}

/// Whether the plan held a fragment of the object without putting it through every check.
fn skips(plan: &Plan, id: &ObjectRef) -> bool {
    let is_blocked = matches!(plan.block, Some(Block::InvalidTarget(_) | Block::Conflict(_) | Block::Held(_)));
    let early = [Reason::InvalidSettings, Reason::Unreadable, Reason::Incomplete];
    let stops = |key: &str| plan.problems.iter().any(|(held, problem)| held == key && early.contains(&problem.reason));
    plan.verdicts.iter().any(|it| it.object == *id && it.state == State::Held && (is_blocked || stops(&it.key)))
}

/// Whether something that could not be read may select the object, or take it further.
pub fn is_open(world: &World, object: &Object) -> bool {
    let (id, labels) = (object.id(), object.metadata.labels.iter().flatten().collect());
    let is_unseen =
        |name: Name| !world.has_all(Resource::MergeTargets) && !world.catalog.merge_targets.contains_key(&name);
    !world.has_all(Resource::MergeSources)
        || world.catalog.active_sources().any(|source| match world.catalog.selects(source, &id, &labels) {
            Some(selects) => selects && source.merge_target().is_ok_and(is_unseen),
            None => true,
        })
}
