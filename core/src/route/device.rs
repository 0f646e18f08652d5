use serde::{Deserialize, Serialize};

/// Readings from the device, any of which may be unknown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DeviceState {
    /// The battery's charge.
    pub battery_percent: Option<u8>,
    /// It is plugged in.
    pub charging: Option<bool>,
    /// The user or the system has turned on a low-power mode.
    pub power_saving: Option<bool>,
    /// How hot it is.
    pub thermal: Option<Thermal>,
    /// How much more memory the app can take.
    pub free_memory_bytes: Option<u64>,
    /// How it is connected.
    pub network: Option<Network>,
    /// The app is not in the foreground.
    pub background: Option<bool>,
}

impl DeviceState {
    /// Sets the battery's charge.
    #[must_use]
    pub fn battery(self, percent: u8) -> Self {
        Self { battery_percent: Some(percent), ..self }
    }

    /// Sets whether it is plugged in.
    #[must_use]
    pub fn charging(self, charging: bool) -> Self {
        Self { charging: Some(charging), ..self }
    }

    /// Sets whether it saves power.
    #[must_use]
    pub fn power_saving(self, saving: bool) -> Self {
        Self { power_saving: Some(saving), ..self }
    }

    /// Sets the thermal state.
    #[must_use]
    pub fn thermal(self, thermal: Thermal) -> Self {
        Self { thermal: Some(thermal), ..self }
    }

    /// Sets the free memory.
    #[must_use]
    pub fn free_memory(self, bytes: u64) -> Self {
        Self { free_memory_bytes: Some(bytes), ..self }
    }

    /// Sets the network.
    #[must_use]
    pub fn network(self, network: Network) -> Self {
        Self { network: Some(network), ..self }
    }

    /// Sets whether the app is in the background.
    #[must_use]
    pub fn background(self, background: bool) -> Self {
        Self { background: Some(background), ..self }
    }

    /// These readings, and the `older` ones where these are unknown.
    #[must_use]
    pub fn or(self, older: Self) -> Self {
        Self {
            battery_percent: self.battery_percent.or(older.battery_percent),
            charging: self.charging.or(older.charging),
            power_saving: self.power_saving.or(older.power_saving),
            thermal: self.thermal.or(older.thermal),
            free_memory_bytes: self.free_memory_bytes.or(older.free_memory_bytes),
            network: self.network.or(older.network),
            background: self.background.or(older.background),
        }
    }
}

/// How the device is connected.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Network {
    /// Not at all.
    Offline,
    /// By a connection that costs money, such as mobile data.
    Metered,
    /// By Wi-Fi or the like.
    Unmetered,
}

/// How hot the device is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Thermal {
    /// Cool.
    Nominal,
    /// Warm.
    Fair,
    /// Being slowed down.
    Serious,
    /// Close to shutting down.
    Critical,
}
