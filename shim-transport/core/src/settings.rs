use std::time::Duration;

/// What the environment asks of an endpoint.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Names of interfaces and subnets for TCP, best first. Empty means all.
    pub interfaces: Vec<String>,
    pub shared_memory: bool,
    pub single_copy: bool,
    pub link_timeout: Duration,
    /// The bytes of unexpected messages beyond which senders are held back.
    pub unexpected_limit: usize,
}

impl Settings {
    /// The error names the variable that makes no sense.
    pub fn from_environment() -> Result<Self, String> {
        Self::read(|name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let number = |name: &str, default: u32, allowed: std::ops::RangeInclusive<u32>| {
            let Some(text) = variable(name).filter(|text| !text.trim().is_empty()) else {
                return Ok(default);
            };
            text.trim().parse().ok().filter(|value| allowed.contains(value)).ok_or_else(|| {
                format!(
                    "{name} is {text:?}, but must be a number from {} to {}",
                    allowed.start(),
                    allowed.end()
                )
            })
        };
        let interfaces = variable("FABTRACE_IFACE").unwrap_or_default();
        Ok(Self {
            interfaces: interfaces
                .split([',', ' '])
                .filter(|name| !name.is_empty())
                .map(Into::into)
                .collect(),
            shared_memory: number("FABTRACE_SHM", 1, 0..=1)? == 1,
            single_copy: number("FABTRACE_CMA", 1, 0..=1)? == 1,
            link_timeout: Duration::from_secs(number("FABTRACE_LINK_TIMEOUT", 60, 1..=86_400)?.into()),
            unexpected_limit: (number("FABTRACE_UNEXPECTED_MIB", 64, 0..=1 << 20)? as usize) << 20,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<Settings, String> {
        Settings::read(|asked| (asked == name).then(|| value.into()))
    }

    #[test]
    fn values_are_read_as_people_type_them() {
        assert_eq!(with("FABTRACE_IFACE", "ib0, 10.0.0.0/8").unwrap().interfaces, ["ib0", "10.0.0.0/8"]);
        assert!(!with("FABTRACE_SHM", " 0").unwrap().shared_memory);
        assert!(with("FABTRACE_SHM", "").unwrap().shared_memory);
    }

    #[test]
    fn a_bad_value_is_refused_by_name() {
        let error = with("FABTRACE_LINK_TIMEOUT", "5m").unwrap_err();
        assert_eq!(error, "FABTRACE_LINK_TIMEOUT is \"5m\", but must be a number from 1 to 86400");
    }
}
