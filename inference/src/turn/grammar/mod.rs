//! Token masks that keep calls and structured answers within their schemas.

mod loosen;
mod order;
mod rules;
mod spelling;
mod strings;
mod syntax;
mod tokens;
mod values;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use agentlib_core::decode::{Dialect, Token, Vocabulary};
use agentlib_core::provider::{ModelError, ModelRequest};
use agentlib_models::limits::{Demand, Shortfall};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::SimpleVob;
use llguidance::{Matcher, ParserFactory};
use loosen::Hold;
use rules::Goal;
pub(crate) use tokens::visible_piece;

use crate::engines::footprint::BYTES_PER_TOKEN;

/// Enough for a few agents that take turns at one model.
const KEPT: usize = 8;
/// Uses of a grammar share its lexer's states, and so its limit on them. Short uses leave few.
/// A call's tokens count twice, since its frame takes them too.
const TOKENS_FOR_ONE_LEXER: usize = 2048;
/// What comes later in a text has next to no bearing on its first token.
const LOOKAHEAD_BYTES: usize = 24;

/// Compiles grammars for one model, and keeps the last of them.
pub struct Grammars {
    vocabulary: Arc<dyn Vocabulary>,
    dialect: Dialect,
    /// Holds the token trie, which is slow to build and which plain chat never needs.
    factory: Arc<OnceLock<Result<ParserFactory, String>>>,
    preparing: bool,
    /// The most recently used is last.
    compiled: Vec<Compiled>,
}

impl Grammars {
    /// Does no work yet.
    pub fn new(vocabulary: Arc<dyn Vocabulary>, dialect: Dialect) -> Self {
        Self { vocabulary, dialect, factory: Arc::default(), preparing: false, compiled: Vec::new() }
    }

    pub(crate) fn vocabulary(&self) -> &Arc<dyn Vocabulary> {
        &self.vocabulary
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Starts to build the token trie on a thread of its own, if the request may need it.
    pub(crate) fn prepare(&mut self, request: &ModelRequest) {
        if !self.preparing
            && (request.output_schema.is_some() || !request.tools.is_empty())
            && self.room_for_trie().is_ok()
        {
            self.preparing = true;
            let (factory, vocabulary, dialect) = (self.factory.clone(), self.vocabulary.clone(), self.dialect);
            let build = move || _ = factory.get_or_init(|| tokens::new_factory(&vocabulary, dialect));
            // Without the thread, the first grammar builds it.
            std::thread::Builder::new().name("agentlib-trie".into()).spawn(build).ok();
        }
    }

    /// The app may have used up the memory that the model was loaded with.
    fn room_for_trie(&self) -> Result<(), Shortfall> {
        let is_due = !self.preparing && self.factory.get().is_none();
        Demand::data(if is_due { BYTES_PER_TOKEN * self.vocabulary.size() as u64 } else { 0 }).check()
    }

    /// The token that the model would begin `text` with, and then all that it can begin with. There are
    /// none before the first grammar.
    pub(crate) fn beginning(&self, text: &str) -> Vec<Token> {
        let Some(Ok(factory)) = self.factory.get() else { return Vec::new() };
        let (tokens, start) = (factory.tok_env(), &text.as_bytes()[..text.floor_char_boundary(LOOKAHEAD_BYTES)]);
        tokens.tokenize_bytes(start).into_iter().take(1).chain(tokens.tok_trie().all_prefixes(start)).collect()
    }

    /// The rest of a call, after its opening tag.
    pub(crate) fn call(&mut self, request: &ModelRequest) -> Result<Constraint, ModelError> {
        self.constraint(Goal { tools: rules::callable(request), answer: None, is_in_call: true })
    }

    /// The whole turn, if the request leaves no room for free text.
    pub fn turn(&mut self, request: &ModelRequest) -> Result<Option<Constraint>, ModelError> {
        Goal::of_turn(request).map(|goal| self.constraint(goal)).transpose()
    }

    fn constraint(&mut self, goal: Goal) -> Result<Constraint, ModelError> {
        let known = self.compiled.iter().position(|known| known.goal == goal).map(|index| self.compiled.remove(index));
        let entry = match known {
            Some(known) if !known.constraint.is_worn() => Ok(known),
            Some(worn) => self.compile(&goal, worn.holds).map(|anew| self.with_frame(anew)),
            None => self.fit(&goal).map(|fitting| self.with_frame(fitting)),
        };
        let entry = entry.map_err(|error| ModelError::Unsupported(format!("no grammar can be made: {error}")))?;
        let constraint = entry.constraint.clone();
        self.compiled.push(entry);
        self.compiled.drain(..self.compiled.len().saturating_sub(KEPT));
        Ok(constraint)
    }

    /// Loosens the schemas that cannot be compiled, and no others unless they are too much together.
    fn fit(&self, goal: &Goal) -> Result<Compiled, String> {
        let count = goal.tools.len() + usize::from(goal.answer.is_some());
        self.compile(goal, vec![Hold::All; count]).or_else(|_| {
            let tightest =
                |part| Hold::TIGHTEST_FIRST.into_iter().find(|hold| self.compile(&part, vec![*hold]).is_ok());
            let alone: Vec<_> = goal.parts().map(|part| tightest(part).unwrap_or(Hold::Syntax)).collect();
            let at_most = |most: Hold| self.compile(goal, alone.iter().map(|hold| most.max(*hold)).collect());
            at_most(Hold::All).or_else(|_| at_most(Hold::Shape)).or_else(|_| at_most(Hold::Syntax))
        })
    }

    /// An answer has none, because no error would return to the model.
    fn with_frame(&self, mut compiled: Compiled) -> Compiled {
        let Compiled { goal, holds, constraint } = &mut compiled;
        let frame = (!goal.tools.is_empty()).then(|| self.matcher(goal, holds, true).ok()).flatten();
        constraint.frame =
            frame.map(|matcher| Box::new(Constraint { matcher, frame: None, wear: constraint.wear.clone() }));
        compiled
    }

    fn compile(&self, goal: &Goal, holds: Vec<Hold>) -> Result<Compiled, String> {
        let constraint = Constraint { matcher: self.matcher(goal, &holds, false)?, frame: None, wear: Arc::default() };
        Ok(Compiled { goal: goal.clone(), holds, constraint })
    }

    fn matcher(&self, goal: &Goal, holds: &[Hold], is_frame: bool) -> Result<Matcher, String> {
        self.room_for_trie().map_err(|short| short.to_string())?;
        let factory = self.factory.get_or_init(|| tokens::new_factory(&self.vocabulary, self.dialect)).as_ref()?;
        let grammar = TopLevelGrammar::from_lark(goal.source(self.dialect, holds, is_frame)?);
        Ok(Matcher::new(Ok(factory.create_parser(grammar).map_err(first_line)?)))
    }
}

struct Compiled {
    goal: Goal,
    holds: Vec<Hold>,
    constraint: Constraint,
}

/// A grammar, and how far the turn has got in it.
#[derive(Clone)]
pub struct Constraint {
    matcher: Matcher,
    frame: Option<Box<Self>>,
    /// The tokens that all clones have taken. A failure counts as too many.
    wear: Arc<AtomicUsize>,
}

impl Constraint {
    /// The wider grammar that holds only the form of its calls, at its start.
    pub fn take_frame(&mut self) -> Option<Self> {
        self.frame.take().map(|frame| *frame)
    }

    /// The tokens that may come next.
    pub fn mask(&mut self) -> Result<SimpleVob, ModelError> {
        let mut mask = self.matcher.compute_mask_or_eos().map_err(|error| self.failed(error))?;
        if let Some(token) = self.longest_of_forced(&mask) {
            mask.set_all(false);
            mask.set(token as usize, true);
        }
        Ok(mask)
    }

    /// The longest token of the mask, if each only spells a start of the text that must come next.
    /// llguidance leaves that choice open wherever some token could reach beyond the text, and it would cost a pass.
    fn longest_of_forced(&mut self, mask: &SimpleVob) -> Option<Token> {
        let text = self.matcher.compute_ff_bytes();
        let tokens = Some(mask).filter(|mask| !text.is_empty() && mask.num_set() <= text.len())?.to_list();
        let vocabulary = self.matcher.tok_env().ok()?;
        let spelling = |token: &Token| vocabulary.tok_trie().token(*token);
        let are_starts = tokens.iter().all(|token| !spelling(token).is_empty() && text.starts_with(spelling(token)));
        // Of a piece and a byte's token that spell the same, the piece has the higher number.
        tokens.into_iter().max_by_key(|token| spelling(token).len()).filter(|_| are_starts)
    }

    /// Moves on by one token.
    pub fn consume(&mut self, token: Token) -> Result<(), ModelError> {
        self.wear.fetch_add(1, Relaxed);
        self.matcher.consume_token(token).map_err(|error| self.failed(error))
    }

    /// Whether nothing may follow.
    pub fn is_satisfied(&self) -> bool {
        self.matcher.is_stopped() && !self.matcher.is_error()
    }

    /// The tokens that must come next.
    pub(crate) fn forced(&mut self) -> Vec<Token> {
        let tokens = self.matcher.compute_ff_tokens();
        if !tokens.is_empty() || self.matcher.compute_ff_bytes().is_empty() {
            return tokens;
        }
        self.matcher.compute_mask_or_eos().ok().and_then(|mask| self.longest_of_forced(&mask)).into_iter().collect()
    }

    /// How many of `tokens` could come next.
    pub(crate) fn admits(&mut self, tokens: &[Token]) -> usize {
        self.matcher.validate_tokens(tokens).unwrap_or(0)
    }

    /// Takes `text` if all of it fits, and else none of it.
    pub(crate) fn try_consume_text(&mut self, text: &str) -> bool {
        let Ok(tokens) = self.matcher.tok_env().map(|env| env.tok_trie().greedy_tokenize(text.as_bytes())) else {
            return false;
        };
        tokens.is_empty() || self.admits(&tokens) == tokens.len() && self.matcher.consume_tokens(&tokens).is_ok()
    }

    fn is_worn(&self) -> bool {
        self.wear.load(Relaxed) >= TOKENS_FOR_ONE_LEXER
    }

    fn failed(&self, error: impl ToString) -> ModelError {
        self.wear.fetch_add(TOKENS_FOR_ONE_LEXER, Relaxed);
        ModelError::Failed(format!("the grammar failed: {}", first_line(error)))
    }
}

fn first_line(error: impl ToString) -> String {
    error.to_string().lines().next().unwrap_or_default().into()
}
