//! Private: a tenant's credentials reach only its own upstream, and its data only its own tokens.

use super::{Evidence, Verdict, name};
use crate::world::OPERATOR;

pub fn private(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    let Evidence { world, plan, history, notes, .. } = *evidence;
    let mut secrets = vec![OPERATOR.to_owned()];
    secrets.extend(plan.tenants.iter().flat_map(|tenant| [tenant.key(), tenant.token()]));
    secrets.extend(plan.offices().map(|tenant| tenant.directory(world).client_secret));
    let secrets_in = |text: &str| secrets.iter().filter(|secret| text.contains(*secret)).collect::<Vec<_>>();
    // Mailboxes are named `…@<tenant>.example`, and visitors `<tenant>-…`.
    let names_another = |text: &str, owner: &str| {
        let mut others = plan.tenants.iter().map(|tenant| tenant.name).filter(|name| *name != owner);
        others.any(|name| text.contains(&format!("@{name}.example")) || text.contains(&format!("\"{name}-")))
    };

    verdict.count(history.calls.len(), "upstream calls");
    for (call, tenant, slot) in evidence.slot_calls() {
        let sent = secrets_in(&format!("{:?}", call.headers));
        verdict.require(sent == [&format!("key-of-{tenant}")], call.at, || {
            format!("the call for {} carried {sent:?}", name(&slot))
        });
    }
    let offices: Vec<_> = plan.offices().map(|tenant| (tenant.name, tenant.directory(world).id)).collect();
    for call in evidence.graph_calls() {
        // The simulator's tokens begin with their directory's ID.
        let token = call.header("authorization").unwrap_or_default();
        let owner = offices.iter().find(|(_, id)| token.contains(id)).map(|(name, _)| *name);
        let is_own =
            owner.is_some_and(|it| !names_another(&call.target, it) && !names_another(&call.body, it));
        verdict.require(is_own, call.at, || format!("the token of {owner:?} was sent to {}", call.target));
    }

    // A job that strayed into another tenant's series shows here.
    for slot in evidence.points.keys().filter(|slot| slot.1 < plan.start) {
        verdict.require(notes.backfilled.contains_key(slot), None, || {
            format!("nobody asked for {}", name(slot))
        });
    }

    let refusals = notes.readings.iter().filter(|reading| reading.reply.status == 403);
    verdict.count(refusals.count(), "refusals of another tenant's token");
    for reading in &notes.readings {
        let holds = match reading.reader == reading.tenant {
            true => !names_another(&reading.reply.body.to_string(), reading.tenant),
            false => matches!(reading.reply.status, 403 | 503),
        };
        verdict.require(holds, reading.answered, || {
            format!("{} asked about {}, and got {:?}", reading.reader, reading.tenant, reading.reply)
        });
    }

    for line in &history.lines {
        verdict.require(secrets_in(&line.text).is_empty(), line.at, || {
            format!("a log holds a secret: {}", line.text)
        });
    }
    for item in evidence.state.iter().map(ToString::to_string) {
        verdict.require(secrets_in(&item).is_empty(), None, || format!("the store holds a secret: {item}"));
    }
}
