//! Tries one provider after another, until a turn is done or none is left.

use std::collections::VecDeque;
use std::sync::Arc;

use agentlib_core::judgement::last_request;
use agentlib_core::provider::{ModelError, ModelEvent, ModelProvider};
use agentlib_core::route::{Obstacle, keeps_failing_calls};
use agentlib_core::run::{FailureKind, HookEvent, HookOutcome, Input, Need, Rules, Stop};

use super::attempt::{Attempt, Purpose, Setback};
use super::compaction::compact;
use super::{background, failed, occasion, voice};
use crate::hooks::names_tool;
use crate::providers::{Choice, Occasion};
use crate::runner::{Shared, intercept, sources};

/// Each at least halves the conversation.
const COMPACTIONS_AFTER_OVERFLOW: usize = 3;

/// The machine takes each input before the next is asked for, and drops this at the turn's end.
pub(super) struct RoutedTurn {
    shared: Arc<Shared>,
    stage: Stage,
    barred: Vec<Obstacle>,
    /// The providers for which compaction has been considered, and why.
    fitted: Vec<(String, Need)>,
    waiting: VecDeque<Input>,
}

enum Stage {
    Starting,
    Choosing,
    /// The request is made only after `Routed`, which decides whether the draft stays.
    /// The hooks may have left it only the tools of these names.
    Chosen(Choice, Option<Vec<String>>),
    Streaming(Box<Attempt>),
    /// What it produced has been taken back, and the conversation may be made to fit.
    Overflowed(Arc<dyn ModelProvider>, ModelError),
}

impl RoutedTurn {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        let (machine, providers) = (shared.machine(), &shared.config.providers);
        let (routing, messages) = (machine.state().routing(), machine.state().messages());
        let doubted =
            |last: &String| machine.state().doubts().beyond(last).map(|why| format!("its call was doubted. {why}"));
        let failing = |last: &String| {
            (providers.is_on_device(last) && keeps_failing_calls(messages)).then(|| "its calls keep failing".into())
        };
        let last =
            routing.last.clone().filter(|last| !routing.escalated.contains_key(last) && providers.all().count() > 1);
        let escalated = last.and_then(|provider| {
            Some(Input::Escalated { reason: doubted(&provider).or(failing(&provider))?, provider })
        });
        drop(machine);
        Self {
            shared,
            stage: Stage::Starting,
            barred: Vec::new(),
            fitted: Vec::new(),
            waiting: escalated.into_iter().collect(),
        }
    }

    pub(super) async fn next(&mut self) -> Input {
        loop {
            if let Some(input) = self.waiting.pop_front() {
                return input;
            }
            match std::mem::replace(&mut self.stage, Stage::Choosing) {
                Stage::Starting => {
                    if let Some(heard) = voice::hear(&self.shared).await {
                        self.stage = Stage::Starting;
                        return heard;
                    }
                    #[cfg(feature = "memory")]
                    background::recall(&self.shared).await;
                    sources::refresh(&self.shared).await;
                    sources::tell_problems(&self.shared);
                }
                Stage::Choosing => self.choose().await,
                Stage::Chosen(choice, only) => {
                    let occasion = occasion(&self.shared);
                    // A late result may have labelled the run while the hooks ran.
                    if !occasion.local_only || choice.provider.capabilities().on_device {
                        return self.begin(choice, occasion, only);
                    }
                }
                Stage::Streaming(mut attempt) => match attempt.next(&self.shared).await {
                    Ok(event) => {
                        self.stage = Stage::Streaming(attempt);
                        return Input::Model(event);
                    }
                    Err(setback) => self.give_up(attempt.provider(), setback),
                },
                Stage::Overflowed(provider, error) => {
                    if !self.fit(&*provider, Need::Overflow, COMPACTIONS_AFTER_OVERFLOW).await {
                        self.barred.push(Obstacle::of(provider.name(), &error));
                    }
                }
            }
        }
    }

    /// Asks the provider, unless a doubt has left only a question for the user.
    fn begin(&mut self, choice: Choice, mut occasion: Occasion, only: Option<Vec<String>>) -> Input {
        let (config, request) = (&self.shared.config, &mut occasion.request);
        if let Some(only) = &only {
            request.tools = request.tools.iter().filter(|tool| only.contains(&tool.name)).cloned().collect();
            request.must_call &= !request.tools.is_empty();
        }
        let checked = config.checks_calls_of(&*choice.provider);
        let facts = background::facts(&self.shared);
        let told = background::of(&facts, &request.messages);
        let mut judge = checked.then(|| config.agent.judge(request.tools.clone(), facts));
        if let Some((told, last)) = told.zip(last_request(&request.messages)) {
            // A call may take its values from there.
            judge.iter_mut().for_each(|judge| judge.instructions.extend(["\n", &told]));
            Arc::make_mut(&mut request.messages)[last] = request.messages[last].with_background(&told);
        }
        let doubts = self.shared.machine().state().doubts().clone();
        match doubts.advise(request, choice.provider.name(), checked) {
            Some(words) => {
                let said = request
                    .draft
                    .as_ref()
                    .map(|_| ModelEvent::Reset)
                    .into_iter()
                    .chain([ModelEvent::Text(words), ModelEvent::Done(Stop::EndTurn)]);
                self.waiting.extend(said.map(Input::Model));
            }
            None => {
                self.stage = Stage::Streaming(Box::new(Attempt::begin(&self.shared, choice, occasion, Purpose::Answer)))
            }
        }
        Input::Rules(Rules { judge, only, one_call: config.agent.one_call })
    }

    /// Compacts for `provider` if that is needed and has been considered fewer than so many `times`,
    /// and says whether it has. The route then chooses again, as the costs have changed.
    async fn fit(&mut self, provider: &dyn ModelProvider, need: Need, times: usize) -> bool {
        let considered = (provider.name().to_owned(), need);
        if self.fitted.iter().filter(|earlier| **earlier == considered).count() >= times {
            return false;
        }
        self.fitted.push(considered);
        compact(&self.shared, provider, need).await.map(|compacted| self.waiting.push_back(compacted)).is_some()
    }

    async fn choose(&mut self) {
        let shared = &self.shared.clone();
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
        if self.fit(&*choice.provider, Need::Turn, 1).await {
            return;
        }
        let mut only = None::<Vec<String>>;
        for outcome in match intercept::permit(shared, HookEvent::PreModelCall { provider: provider.clone() }).await {
            Ok(outcomes) => outcomes,
            Err(denial) => return self.waiting.push_back(failed(denial)),
        } {
            if let HookOutcome::OnlyTools(patterns) = outcome {
                let all = || shared.tools.current().specs.iter().map(|tool| tool.name.clone()).collect();
                only.get_or_insert_with(all).retain(|name| patterns.iter().any(|pattern| names_tool(pattern, name)));
            }
        }
        self.waiting.push_back(Input::Routed {
            provider,
            reason,
            continues: choice.provider.capabilities().continues_drafts,
        });
        self.stage = Stage::Chosen(choice, only);
    }

    fn give_up(&mut self, given_up: Arc<dyn ModelProvider>, setback: Setback) {
        let provider = given_up.name();
        self.waiting.push_back(Input::GaveUp);
        match setback {
            Setback::Offline => {}
            Setback::Trouble(reason) => self.waiting.push_back(Input::Escalated { provider: provider.into(), reason }),
            Setback::Error(error @ ModelError::Refused(_)) => {
                self.waiting.push_back(Input::ModelFailed(error.kind(), error.to_string()))
            }
            Setback::Error(error @ ModelError::ContextOverflow(_)) => self.stage = Stage::Overflowed(given_up, error),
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
