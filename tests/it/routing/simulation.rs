//! Phones on changing networks, through the real Runner on a paused clock.
//!
//! The route is told what a phone would tell it: the kind of network, and a calibration that is
//! somewhat wrong. It is not told the signal, the cloud's load, the throttling or an answer's length.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use agentlib::provider::{Capabilities, Estimate, ModelError, ModelEvent, ModelRequest, ModelStream};
use agentlib::*;
use fastrand::Rng;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use crate::support::agent;

/// Prefill and decode, in tokens a second.
const PHONES: [(&str, f64, f64); 3] = [("weak", 40.0, 7.0), ("middling", 180.0, 25.0), ("strong", 600.0, 70.0)];
/// What the phone reports, the seconds to the first token, and the share of requests that fail.
const NETWORKS: [(Network, f64, f64); 6] = [
    (Network::Unmetered, 0.5, 0.0),
    (Network::Unmetered, 0.7, 0.01),
    (Network::Unmetered, 3.0, 0.05),
    (Network::Metered, 1.0, 0.01),
    (Network::Metered, 5.0, 0.15),
    (Network::Offline, 0.0, 1.0),
];
const CLOUD_DECODE_TPS: f64 = 70.0;
const TURNS: usize = 400;
const TURNS_PER_RUN: usize = 8;
const SEEDS: u64 = 20;

/// All that is true of one turn, whoever serves it.
#[derive(Clone, Copy, Default)]
struct Truth {
    network: usize,
    pause: f64,
    question: usize,
    answer: usize,
    prefill_tps: f64,
    decode_tps: f64,
    latency: f64,
    fails: bool,
}

fn day(random: &mut Rng, prefill_tps: f64, decode_tps: f64) -> Vec<Truth> {
    let (mut network, mut throttle) = (0, 1.0);
    let turn = |_| {
        if random.u8(..25) == 0 {
            network = random.usize(..NETWORKS.len());
        }
        if random.u8(..40) == 0 {
            throttle = random.choice([1.0, 1.0, 0.8, 0.6]).unwrap();
        }
        let (_, latency, failures) = NETWORKS[network];
        Truth {
            network,
            pause: 5.0 + 55.0 * random.f64(),
            question: random.usize(10..60),
            answer: random.usize(15..100),
            prefill_tps: prefill_tps * throttle * noise(random, 0.1),
            decode_tps: decode_tps * throttle * noise(random, 0.1),
            latency: latency * noise(random, 0.4),
            fails: random.f64() < failures,
        }
    };
    (0..TURNS).map(turn).collect()
}

fn noise(random: &mut Rng, spread: f64) -> f64 {
    (spread * (2.0 * random.f64() - 1.0)).exp()
}

struct Simulated {
    truth: Arc<Mutex<Truth>>,
    /// The calibrated prefill and decode of the local one.
    calibration: Option<[f32; 2]>,
}

/// A word is a token.
fn unseen_tokens(request: &ModelRequest) -> usize {
    request.messages[request.seen_messages..].iter().map(|message| message.text().split_whitespace().count()).sum()
}

impl ModelProvider for Simulated {
    fn name(&self) -> &str {
        if self.calibration.is_some() { "local" } else { "cloud" }
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.on_device = self.calibration.is_some();
        capabilities
    }

    fn estimate<'a>(&'a self, request: &'a ModelRequest) -> BoxFuture<'a, Estimate> {
        let mut estimate = Estimate::default();
        estimate.uncached_tokens = unseen_tokens(request) as u32;
        [estimate.prefill_tps, estimate.decode_tps] = self.calibration.map_or([None; 2], |rates| rates.map(Some));
        Box::pin(async { estimate })
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        let (truth, unseen) = (*self.truth.lock().unwrap(), unseen_tokens(&request));
        let (first, decode_tps) = match self.calibration {
            Some(_) => (unseen as f64 / truth.prefill_tps, truth.decode_tps),
            None => (truth.latency, CLOUD_DECODE_TPS),
        };
        let text = ModelEvent::Text((0..truth.answer).map(|word| format!("w{word} ")).collect());
        let events = [
            (
                first,
                if truth.fails && self.calibration.is_none() { Err(ModelError::unavailable("lost")) } else { Ok(text) },
            ),
            (
                truth.answer as f64 / decode_tps,
                Ok(ModelEvent::Usage(Usage::new(unseen as u64, 0, truth.answer as u64))),
            ),
            (0.0, Ok(ModelEvent::Done(Stop::EndTurn))),
        ];
        let late = |(seconds, event)| async move {
            sleep(Duration::from_secs_f64(seconds)).await;
            event
        };
        stream::iter(events).then(late).boxed()
    }
}

/// The seconds that the user waited.
async fn waited(day: &[Truth], calibration: [f32; 2], route: ModelRoute) -> f64 {
    let truth = Arc::<Mutex<Truth>>::default();
    let [local, cloud] = [Some(calibration), None].map(|calibration| Simulated { truth: truth.clone(), calibration });
    let (config, mut total) = (RunConfig::new(agent([]), local).provider(cloud).route(route), 0.0);
    for turns in day.chunks(TURNS_PER_RUN) {
        let runner = Runner::start(config.clone()).await.unwrap();
        for turn in turns {
            sleep(Duration::from_secs_f64(turn.pause)).await;
            *truth.lock().unwrap() = *turn;
            runner.set_device_state(DeviceState::default().network(NETWORKS[turn.network].0)).await;
            let start = Instant::now();
            runner.ask("word ".repeat(turn.question)).await.unwrap();
            total += start.elapsed().as_secs_f64();
        }
    }
    total
}

/// The least wait over every sequence of choices, with all the future known.
fn in_hindsight(turns: &[Truth], unseen: usize) -> f64 {
    let Some((turn, later)) = turns.split_first() else { return 0.0 };
    let (unseen, answer) = (unseen + turn.question, turn.answer as f64);
    let local = unseen as f64 / turn.prefill_tps + answer / turn.decode_tps + in_hindsight(later, 0);
    let cloud = turn.latency + answer / CLOUD_DECODE_TPS + in_hindsight(later, unseen + turn.answer);
    if turn.fails { local } else { local.min(cloud) }
}

#[tokio::test(start_paused = true)]
async fn fastest_is_within_a_tenth_of_the_best_choice_in_hindsight() {
    let always_cloud = ModelRoute::custom(|_, offers| Some((offers.len() - 1, "always".into())));
    let mut table = Vec::new();
    for (phone, prefill_tps, decode_tps) in PHONES {
        let (mut best, mut totals) = (0.0, [0.0; 3]);
        for seed in 0..SEEDS {
            let random = &mut Rng::with_seed(seed);
            let day = day(random, prefill_tps, decode_tps);
            let calibration = [prefill_tps, decode_tps].map(|rate| (rate * noise(random, 0.2)) as f32);
            best += day.chunks(TURNS_PER_RUN).map(|turns| in_hindsight(turns, 0)).sum::<f64>();
            for (total, route) in
                totals.iter_mut().zip([ModelRoute::fastest(), ModelRoute::local_only(), always_cloud.clone()])
            {
                *total += waited(&day, calibration, route).await;
            }
        }
        let [fastest, local, cloud] = totals.map(|total| total / best);
        let each = best / (SEEDS as usize * TURNS) as f64;
        println!("{phone}: best {each:.2} s; fastest {fastest:.3}, always local {local:.3}, always cloud {cloud:.3}");
        table.push((fastest, local.min(cloud)));
    }
    assert!(table.iter().all(|(fastest, fixed)| (1.0..=1.1).contains(fastest) && *fastest < fixed * 1.05), "{table:?}");
}
