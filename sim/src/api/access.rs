//! Who may do what. Everyone may do everything, but for the rights that are taken away and what a policy refuses.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;
use tokio::time::Instant;

use super::{Call, Failure, Kind, Shape, Verb, failure::Result};

/// Rights that a user lacks for a while. Each None stands for all.
#[derive(Clone, Debug)]
pub struct Denial {
    pub user: String,
    /// To lack all verbs on all kinds is also to lack the right to impersonate.
    pub verbs: Option<&'static [Verb]>,
    pub kind: Option<Kind>,
    pub namespace: Option<&'static str>,
    pub until: Instant,
}

/// A ValidatingAdmissionPolicy that, for a while, refuses the objects of a namespace whose data has some text. Its
/// message quotes that text.
#[derive(Clone, Debug)]
pub struct Policy {
    pub name: String,
    pub namespace: String,
    pub text: String,
    /// Whether its reason is `Forbidden`, and not the default of `Invalid`.
    pub forbids: bool,
    pub until: Instant,
}

#[derive(Default)]
pub struct Access {
    pub denials: Vec<Denial>,
    pub policies: Vec<Policy>,
}

impl Access {
    pub fn authorize(&self, call: &Call) -> Result<()> {
        let denials = |user: &str, namespace: &str| -> Vec<_> {
            let applies = |it: &&Denial| it.user == user && it.namespace.is_none_or(|only| only == namespace);
            self.denials.iter().filter(applies).filter(|it| Instant::now() < it.until).collect()
        };
        let account = call.impersonated.as_ref().and_then(|user| user.strip_prefix("system:serviceaccount:"));
        if let Some((namespace, name)) = account.and_then(|account| account.split_once(':'))
            && denials(&call.user, namespace).iter().any(|it| it.verbs.is_none() && it.kind.is_none())
        {
            let cause = cannot(&call.user, "impersonate", "serviceaccounts", "", namespace);
            return Err(Failure::forbidden("serviceaccounts", name, &cause));
        }

        let (user, kind) = (call.impersonated.as_ref().unwrap_or(&call.user), call.kind);
        let covers = |it: &&Denial| {
            it.verbs.is_none_or(|verbs| verbs.contains(&call.verb)) && it.kind.is_none_or(|only| only == kind)
        };
        if !denials(user, &call.namespace).iter().any(covers) {
            return Ok(());
        }
        let resource = format!("{}{}", kind.plural, if call.is_for_status { "/status" } else { "" });
        let cause = cannot(user, &call.verb.to_string(), &resource, kind.group(), &call.namespace);
        Err(Failure::forbidden(&kind.resource(), &call.name, &cause))
    }

    pub fn admit(&self, call: &Call, object: &Value) -> Result<()> {
        let has = |text: &str| {
            let mut values = object["data"].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
            values.any(|value| match call.kind.shape {
                Shape::Encoded => {
                    BASE64_STANDARD.decode(value).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
                }
                _ => value.contains(text),
            })
        };
        let applies = |policy: &&Policy| policy.namespace == call.namespace && Instant::now() < policy.until;
        let refusing = self.policies.iter().filter(applies).find(|policy| has(&policy.text));
        let Some(Policy { name, text, forbids, .. }) = refusing else { return Ok(()) };
        let cause =
            format!("ValidatingAdmissionPolicy '{name}' with binding '{name}' denied request: {text} is not allowed");
        let failure = Failure::forbidden(&call.kind.resource(), call.object_name(), &cause);
        Err(if *forbids { failure } else { Failure { code: 422, reason: "Invalid", ..failure } })
    }
}

fn cannot(user: &str, verb: &str, resource: &str, group: &str, namespace: &str) -> String {
    let scope =
        if namespace.is_empty() { "at the cluster scope".into() } else { format!("in the namespace {namespace:?}") };
    format!("User {user:?} cannot {verb} resource {resource:?} in API group {group:?} {scope}")
}
