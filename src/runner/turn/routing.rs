//! Tries one provider after another, until a turn is done or none is left.

use std::collections::VecDeque;
use std::sync::Arc;

use agentlib_core::provider::ModelError;
use agentlib_core::route::{Obstacle, keeps_failing_calls};
use agentlib_core::run::{FailureKind, HookEvent, Input};

use super::attempt::{Attempt, Setback};
use super::{failed, occasion};
use crate::providers::{Choice, Occasion};
use crate::runner::{Shared, intercept, sources};

/// The machine takes each input before the next is asked for, and drops this at the turn's end.
pub(super) struct RoutedTurn {
    shared: Arc<Shared>,
    stage: Stage,
    barred: Vec<Obstacle>,
    waiting: VecDeque<Input>,
}

enum Stage {
    Starting,
    Choosing,
    /// The request is made only after `Routed`, which decides whether the draft stays.
    Chosen(Choice),
    Streaming(Box<Attempt>),
}

impl RoutedTurn {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        let (machine, providers) = (shared.machine(), &shared.config.providers);
        let (routing, messages) = (machine.state().routing(), machine.state().messages());
        let failing =
            routing.last.clone().filter(|last| !routing.escalated.contains_key(last) && keeps_failing_calls(messages));
        drop(machine);
        let failing = failing.filter(|last| providers.all().count() > 1 && providers.is_on_device(last));
        let escalated = failing.map(|provider| Input::Escalated { provider, reason: "its calls keep failing".into() });
        Self { shared, stage: Stage::Starting, barred: Vec::new(), waiting: escalated.into_iter().collect() }
    }

    pub(super) async fn next(&mut self) -> Input {
        loop {
            if let Some(input) = self.waiting.pop_front() {
                return input;
            }
            match std::mem::replace(&mut self.stage, Stage::Choosing) {
                Stage::Starting => {
                    sources::refresh(&self.shared).await;
                    sources::tell_problems(&self.shared);
                }
                Stage::Choosing => self.choose().await,
                Stage::Chosen(choice) => {
                    let occasion = occasion(&self.shared);
                    // A late result may have labelled the run while the hooks ran.
                    if !occasion.local_only || choice.provider.capabilities().on_device {
                        self.stage = Stage::Streaming(Box::new(Attempt::begin(choice, occasion)));
                    }
                }
                Stage::Streaming(mut attempt) => match attempt.next(&self.shared).await {
                    Ok(event) => {
                        self.stage = Stage::Streaming(attempt);
                        return Input::Model(event);
                    }
                    Err(setback) => self.give_up(attempt.name(), setback),
                },
            }
        }
    }

    async fn choose(&mut self) {
        let shared = &self.shared;
        let choice =
            match shared.config.providers.choose(Occasion { barred: self.barred.clone(), ..occasion(shared) }).await {
                Ok(choice) => choice,
                Err(obstacles) => return self.waiting.push_back(without_provider(obstacles)),
            };
        let (provider, reason) = (choice.provider.name().to_owned(), choice.reason.clone());
        let proposed = HookEvent::OnRoute { provider: provider.clone(), reason: reason.clone() };
        if let Err(veto) = intercept::permit(shared, proposed).await {
            return self.barred.push(Obstacle::lasting(&provider, veto));
        }
        if let Err(denial) = intercept::permit(shared, HookEvent::PreModelCall { provider: provider.clone() }).await {
            return self.waiting.push_back(failed(denial));
        }
        self.waiting.push_back(Input::Routed {
            provider,
            reason,
            continues: choice.provider.capabilities().continues_drafts,
        });
        self.stage = Stage::Chosen(choice);
    }

    fn give_up(&mut self, provider: &str, setback: Setback) {
        self.waiting.push_back(Input::GaveUp);
        match setback {
            Setback::Offline => {}
            Setback::Trouble(reason) => self.waiting.push_back(Input::Escalated { provider: provider.into(), reason }),
            Setback::Error(error @ ModelError::Refused(_)) => {
                self.waiting.push_back(Input::ModelFailed(error.kind(), error.to_string()))
            }
            Setback::Error(error) => self.barred.push(Obstacle::of(provider, &error)),
        }
    }
}

/// The run pauses if waiting can help, and otherwise the request fails.
fn without_provider(obstacles: Vec<Obstacle>) -> Input {
    let Some(kinds) = obstacles.iter().map(|obstacle| obstacle.lasting).collect::<Option<Vec<_>>>() else {
        return Input::Stranded(obstacles);
    };
    let reasons: Vec<_> = obstacles.iter().map(Obstacle::to_string).collect();
    // The last resort's failure is the one to act on.
    Input::ModelFailed(
        kinds.into_iter().rfind(|kind| *kind != FailureKind::Other).unwrap_or_default(),
        reasons.join("; "),
    )
}
