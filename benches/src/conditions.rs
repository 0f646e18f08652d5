//! The device, and the state that it was in. Whatever cannot be read is left as null.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use agentlib::BoxError;
use agentlib_inference::device::{self, Cores};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::Target;

#[derive(Debug, Default, PartialEq, Serialize)]
pub(crate) struct Conditions {
    charging: Option<bool>,
    pub(crate) battery_percent: Option<f64>,
    pub(crate) charge_mah: Option<f64>,
    volts: Option<f64>,
    /// Of the hottest sensor.
    pub(crate) celsius: Option<f64>,
}

impl Conditions {
    pub(crate) fn now() -> Self {
        // Android's shell may not read the battery's files, and has to ask.
        Self::read(Path::new("/sys/class"), android("dumpsys", "battery").as_deref())
    }

    /// What the whole device has taken from its battery since. It is unknown while a cable feeds it.
    pub(crate) fn joules_until(&self, later: &Self) -> Option<f64> {
        let joules = (self.charge_mah? - later.charge_mah?) * 3.6 * f64::midpoint(self.volts?, later.volts?);
        (!self.charging? && !later.charging?).then_some(joules)
    }

    fn read(classes: &Path, dumpsys: Option<&str>) -> Self {
        let text = |path: PathBuf| fs::read_to_string(path).ok().map(|text| text.trim().to_owned());
        let number = |text: Option<String>, divisor: f64| Some(text?.parse::<f64>().ok()? / divisor);
        let entries =
            |class: &str| fs::read_dir(classes.join(class)).into_iter().flatten().flatten().map(|entry| entry.path());
        let battery = entries("power_supply").find(|supply| text(supply.join("type")).as_deref() == Some("Battery"));
        let (in_file, told) =
            (|name: &str| text(battery.as_ref()?.join(name)), |name: &str| field(dumpsys?, name, ':'));

        // Some zones hold limits and voltages, and not temperatures.
        let zones = entries("thermal")
            .filter_map(|zone| number(text(zone.join("temp")), 1000.0))
            .filter(|celsius| (10.0..130.0).contains(celsius));
        let plugged =
            ["AC", "USB", "Wireless"].map(|source| told(&format!("{source} powered")).as_deref() == Some("true"));
        Self {
            charging: dumpsys.map(|_| plugged.contains(&true)).or_else(|| Some(in_file("status")? != "Discharging")),
            battery_percent: number(told("level").or_else(|| in_file("capacity")), 1.0),
            charge_mah: number(told("Charge counter").or_else(|| in_file("charge_now")), 1000.0),
            volts: number(told("voltage"), 1e3).or_else(|| number(in_file("voltage_now"), 1e6)),
            celsius: zones.chain(number(told("temperature"), 10.0)).reduce(f64::max),
        }
    }
}

/// A result that stands by itself.
pub(crate) fn record(benchmark: &str, target: &Target, before: &Conditions, figures: Value) -> Result<Value, BoxError> {
    let (after, file) = (Conditions::now(), |path: &str| fs::read_to_string(path).unwrap_or_default());
    let property = |name: &str| android("getprop", name).filter(|value| !value.is_empty());
    let cpu = |name: &str| field(&file("/proc/cpuinfo"), name, ':');
    let system = property("ro.build.version.release").map(|release| format!("Android {release}"));
    let system = system.or_else(|| field(&file("/etc/os-release"), "PRETTY_NAME", '='));
    Ok(json!({
        "benchmark": benchmark,
        "model": target.model.file_name().unwrap_or_default().to_string_lossy(),
        "model_sha256": sha256(&target.model)?,
        "engine": target.engine,
        "threads": target.threads,
        "device": property("ro.product.model"),
        "chip": property("ro.soc.model").or_else(|| cpu("Hardware")).or_else(|| cpu("model name")),
        "cpu_features": device::cpu_features(),
        "cores": Cores::get().count,
        "memory_mib": device::total_memory().map(|bytes| bytes >> 20),
        "os": system.unwrap_or(std::env::consts::OS.into()),
        "build": {
            "version": env!("CARGO_PKG_VERSION"),
            "sha256": sha256(&std::env::current_exe()?)?,
            "arch": std::env::consts::ARCH,
            "llama_arch": option_env!("AGENTLIB_ARM_ARCH"),
            "kernels": agentlib_inference::engines::kernels()?,
        },
        "before": before,
        "after": after,
        "figures": figures,
    }))
}

fn android(program: &str, argument: &str) -> Option<String> {
    let output = Command::new(Path::new("/system/bin").join(program)).arg(argument).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

fn field(text: &str, name: &str, separator: char) -> Option<String> {
    let (_, value) = text.lines().filter_map(|line| line.split_once(separator)).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().trim_matches('"').into())
}

fn sha256(path: &Path) -> Result<String, BoxError> {
    use std::io::BufRead;

    let (mut reader, mut hash) = (std::io::BufReader::with_capacity(1 << 20, fs::File::open(path)?), Sha256::new());
    while let bytes @ [_, ..] = reader.fill_buf()? {
        let count = bytes.len();
        hash.update(bytes);
        reader.consume(count);
    }
    Ok(hex::encode(hash.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn heat_and_charge_come_from_files_or_from_android_or_are_unknown() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(Conditions::read(folder.path(), None), Conditions::default());
        for (path, text) in [
            ("thermal/thermal_zone0/temp", "41500"),
            ("thermal/thermal_zone1/temp", "274000"),
            ("power_supply/AC/type", "Mains"),
            ("power_supply/BAT0/type", "Battery"),
            ("power_supply/BAT0/status", "Discharging"),
            ("power_supply/BAT0/capacity", "80"),
        ] {
            fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
            fs::write(folder.path().join(path), format!("{text}\n")).unwrap();
        }
        let laptop = Conditions {
            charging: Some(false),
            battery_percent: Some(80.0),
            charge_mah: None,
            volts: None,
            celsius: Some(41.5),
        };
        assert_eq!(Conditions::read(folder.path(), None), laptop);

        let told = "Current Battery Service state:\n  AC powered: false\n  USB powered: true\n  Charge counter: 3120000\n  level: 64\n  Max charging voltage: 5000000\n  voltage: 4000\n  temperature: 432\n";
        let phone = Conditions {
            charging: Some(true),
            battery_percent: Some(64.0),
            charge_mah: Some(3120.0),
            volts: Some(4.0),
            celsius: Some(43.2),
        };
        assert_eq!(Conditions::read(folder.path(), Some(told)), phone);

        let unplugged = |charge_mah| Conditions { charging: Some(false), charge_mah: Some(charge_mah), ..phone };
        assert_eq!(unplugged(3120.0).joules_until(&unplugged(3115.0)), Some(72.0));
        assert_eq!([phone.joules_until(&unplugged(3115.0)), laptop.joules_until(&laptop)], [None, None]);
    }
}
