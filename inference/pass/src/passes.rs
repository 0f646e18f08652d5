use std::sync::{Mutex, PoisonError};

use agentlib_core::decode::{EngineError, Interrupt};

use crate::kernels::Kernels;
use crate::network::Network;
use crate::steps::{Batch, Pass, Scratch, Workspace};
use crate::team::Team;

/// All that passes need, allocated once.
pub(crate) struct Passes<'a> {
    pub(crate) network: Network<'a>,
    pub(crate) team: Team,
    /// A smaller one, for passes of one token. They wait for memory, which fewer threads may keep as busy.
    pub(crate) step_team: Option<Team>,
    pub(crate) workspace: Workspace,
    pub(crate) kernels: Kernels,
    /// One for each member.
    scratch: Box<[Mutex<Scratch>]>,
}

impl<'a> Passes<'a> {
    /// For up to `batch` tokens at once, that see up to `context`.
    pub(crate) fn new(
        network: Network<'a>,
        kernels: Kernels,
        threads: usize,
        batch: usize,
        context: usize,
    ) -> Result<Self, EngineError> {
        let team = Team::new(threads)?;
        let scratch =
            (0..team.size()).map(|_| Scratch::new(&network, batch).map(Mutex::new)).collect::<Result<_, _>>()?;
        Ok(Self {
            workspace: Workspace::new(&network, kernels, batch, context)?,
            network,
            kernels,
            team,
            step_team: None,
            scratch,
        })
    }

    /// Without tokens, it only applies the recurrent layers' log.
    pub(crate) fn run(&mut self, batch: Batch<'_>, interrupt: &Interrupt) -> Result<(), EngineError> {
        let Self { network, kernels, team, step_team, workspace, scratch } = self;
        let team = step_team.as_mut().filter(|_| batch.tokens.len() == 1).unwrap_or(team);
        team.run(interrupt, |member| {
            let scratch = &mut *scratch[member.index()].lock().unwrap_or_else(PoisonError::into_inner);
            let mut pass =
                Pass { network, kernels: *kernels, workspace, scratch, batch, tokens: 0..batch.tokens.len() };
            if batch.tokens.is_empty() { pass.settle(member) } else { pass.run(member) }
        })
    }
}
