//! Which keys under `[tenants.<name>.kinds.<name>]` are the lane's, and which the kind's own.

const LANE_KEYS: [&str; 5] = ["rate", "burst", "budget", "timeout", "max_attempts"];

pub(crate) fn is_own_setting(path: &[String]) -> bool {
    matches!(path, [tenants, _, kinds, _, key, ..]
        if tenants == "tenants" && kinds == "kinds" && !LANE_KEYS.contains(&key.as_str()))
}
