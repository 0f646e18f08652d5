//! Whatever readings a file holds, calibration ends and each engine gets one place in the ranking.

use serde::{Deserialize, Serialize};

use crate::readings::{Reading, Readings};

const ENGINES: [EngineKind; 3] = [EngineKind::Candle, EngineKind::Llama, EngineKind::Metal];
const THREADS: [usize; 4] = [2, 1, 4, 8];

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EngineKind {
    Candle,
    Llama,
    Metal,
}

impl EngineKind {
    pub(crate) fn is_accelerator(self) -> bool {
        self == Self::Metal
    }
}

pub(crate) fn check(json: &[u8]) {
    let Ok(mut readings) = serde_json::from_slice::<Readings>(json) else { return };
    for threads in [None, Some(4)] {
        let ranked = readings.ranked(&ENGINES, threads, THREADS[0]);
        assert!(ENGINES.iter().all(|engine| ranked.iter().filter(|(each, _)| each == engine).count() == 1));
    }
    while let Some((engine, threads)) = readings.next(&ENGINES, &THREADS) {
        assert!(readings.of(engine, threads).is_none());
        readings.0.push(Reading::failed(engine, threads));
    }
}
