//! What the user's request still asks for, tool by tool. Only their own words count, and never a result's.

use std::ops::Range;

use agentlib_core::judgement::{Exchange, Nature, can_ask_for, last_request, said};
use agentlib_core::provider::ModelRequest;
use agentlib_core::run::{Message, Role};
use agentlib_core::spoken::{Clause, Mood, Text, Word};
use agentlib_core::tool::ToolSpec;

use super::examples::PLAIN;
use super::relevance::{Relevance, ranked};

/// What people tell an assistant to do with no tool.
const PLAIN_ORDERS: [&str; 3] = ["Write me a short poem", "Tell me a joke", "Translate this into Italian"];
/// Texts that have nothing to do with each other score less.
const RELATED: f32 = 0.3;
/// No more clauses of a message are compared with the tools.
const CLAUSES: usize = 4;
/// A longer request is not said again.
const REMINDER_BYTES: usize = 400;

pub(crate) struct Intent {
    /// For each tool, how far it lies behind the best, for the words that suit it most.
    pub(super) lags: Vec<f32>,
    /// The tools, the likeliest first. Each clause's best comes before any second best.
    pub(super) order: Vec<usize>,
    /// How much speaks for a call now. It is below 0 where an answer in words is due.
    pub(super) lead: f32,
    /// The words that the tools were compared with.
    pub(super) queries: Vec<String>,
    /// Where arguments may come from. The first is the request.
    pub(super) sources: Vec<Text>,
    /// The user's words for what is still to be done, once calls have come between those and the model's turn.
    pub(super) reminder: Option<String>,
    /// The arguments of the request's calls so far.
    pub(super) spent: String,
}

impl Intent {
    pub(super) fn of(relevance: &Relevance, request: &ModelRequest, messages: &[Message]) -> Option<Self> {
        let exchange = Exchange::read(&request.tools, "", messages)?;
        let is_under_way = messages.last()?.role() == Role::Tool;
        let is_acted_on = exchange.steps.iter().any(|step| !step.reads);
        let open = match is_under_way && request.callable.is_empty() || is_acted_on {
            true => exchange.open_clauses(),
            false => exchange.clauses.iter().filter(|clause| asks(clause)).collect(),
        };
        let reader = Reader { relevance, request, exchange: &exchange, open, is_under_way };
        let queries = reader.queries(&messages[..last_request(messages)?]);
        let mut scores = reader.scores(&queries);
        // A clause that is like no tool has no say in which is meant.
        let best = scores.iter().map(|scores| top(scores)).fold(f32::MIN, f32::max);
        scores.retain(|scores| top(scores) >= (best / 2.0).max(RELATED).min(best));

        let tools = 0..request.tools.len();
        let lag = |tool: usize| scores.iter().map(|it| top(it) - it[tool]).fold(f32::MAX, f32::min);
        let most = |tool: usize| scores.iter().map(|it| it[tool]).fold(f32::MIN, f32::max);
        let mut lags: Vec<_> = tools.clone().map(lag).collect();
        let mut order = ranked(&tools.map(most).collect::<Vec<_>>());
        order.sort_by_key(|tool| lags[*tool] > 0.0);
        reader.put_lookup_first(&order, &mut lags);

        let first = &request.tools[*order.first()?];
        let lead =
            if is_under_way { reader.later_lead(first, best) } else { reader.first_lead(first, best, &queries[0]) };
        let reminder = reader.reminder(is_acted_on).filter(|_| is_under_way && lead > 0.0);
        let spent =
            exchange.steps.iter().filter(|step| !step.reads).map(|step| step.call.arguments.to_string()).collect();
        let sources = [exchange.request].into_iter().chain(exchange.found).collect();
        Some(Self { lags, order, lead, queries, sources, reminder, spent })
    }
}

struct Reader<'a> {
    relevance: &'a Relevance,
    request: &'a ModelRequest,
    exchange: &'a Exchange<'a>,
    /// The clauses that still ask for something.
    open: Vec<&'a Clause>,
    /// The turn follows a result.
    is_under_way: bool,
}

impl Reader<'_> {
    fn has_mood(&self, mood: Mood) -> bool {
        self.exchange.clauses.iter().any(|clause| clause.mood == mood)
    }

    /// There is at least one. `before` has the messages before the user's last.
    fn queries(&self, before: &[Message]) -> Vec<String> {
        let (text, count) = (&self.exchange.request, self.open.len());
        // The ends of a long message are where people put what they want done.
        let ends = self.open.iter().enumerate().filter(|(at, _)| *at < CLAUSES / 2 || at + CLAUSES / 2 >= count);
        // "Tell Ann" and "let Ann know" are by themselves like no tool.
        let query = |words: Range<usize>| match text.missive(words.clone()) {
            Some(missive) => format!("Send a {missive}: {}", text.without_content(words)),
            None => text.without_content(words),
        };
        let mut queries: Vec<_> = ends.map(|(_, clause)| query(clause.words.clone())).collect();
        if queries.is_empty() || !self.is_under_way {
            queries.retain(|_| self.exchange.clauses.len() > 1);
            queries.insert(0, query(0..text.words.len()));
        }
        // "And in Rome?" says little by itself.
        let earlier = last_request(before).filter(|at| before[*at..].iter().any(|it| it.calls().next().is_some()));
        if let Some(at) = earlier.filter(|_| !self.is_under_way && self.exchange.goes_on()) {
            queries.push(format!("{} {}", said(&before[at]).1, text.source()));
        }
        queries
    }

    /// For each query, those of the tools. A question asks for no action, and "save a note" for no search of the notes.
    fn scores(&self, queries: &[String]) -> Vec<Vec<f32>> {
        let (Exchange { request, clauses, .. }, tools) = (self.exchange, &self.request.tools);
        let has_errand =
            |it: &Clause| it.mood == Mood::Request && request.words[it.words.clone()].iter().any(Word::is_errand);
        let (is_question, is_lookup) = (self.has_mood(Mood::Question), self.has_mood(Mood::Lookup));
        let is_errand = !self.is_under_way && !is_question && !is_lookup && clauses.iter().any(has_errand);
        let only_asks = is_question && !is_lookup && !self.has_mood(Mood::Request);
        let mut scores = self.relevance.scores(tools, queries);
        for (at, tool) in tools.iter().enumerate() {
            if !self.is_under_way && self.exchange.has_only_numbers_unfit_for(tool) {
                scores.iter_mut().for_each(|scores| scores[at] -= RELATED);
            }
            if only_asks && !can_ask_for(tool, Mood::Question) {
                scores.iter_mut().for_each(|scores| scores[at] = 0.0);
            } else if is_errand && tool.read_only == Some(true) {
                scores.iter_mut().for_each(|scores| scores[at] -= RELATED / 2.0);
            }
        }
        scores
    }

    /// The lookup that can give what the best tool lacks comes before that tool, unless the user has named one.
    fn put_lookup_first(&self, order: &[usize], lags: &mut [f32]) {
        let (ModelRequest { tools, callable, must_call, .. }, exchange) = (self.request, self.exchange);
        let (readers, actors): (Vec<usize>, Vec<usize>) =
            order.iter().partition(|tool| Nature::of(&tools[**tool]) == Nature::Reads);
        let is_plain = exchange.clauses.iter().all(|clause| clause.mood == Mood::Request);
        let is_meant = |tool: &&usize| lags[**tool] == 0.0 || *must_call || is_plain && lags[**tool] < RELATED / 2.0;
        let may_look = !(exchange.steps.is_empty() && self.has_mood(Mood::Lookup))
            && actors.iter().all(|tool| !callable.contains(&tools[*tool].name))
            && self.open.iter().any(|clause| clause.mood == Mood::Request);
        let Some(&actor) = actors.first().filter(|_| may_look).filter(is_meant) else { return };
        let Some(lack) = exchange.lack_of(&tools[actor]) else { return };
        let fits = self.relevance.scores(tools, &[lack]).swap_remove(0);
        let best = readers.iter().map(|tool| fits[*tool]).fold(f32::MIN, f32::max);
        // The model knows even less of which lookup it needs than of which action.
        readers.iter().for_each(|tool| lags[*tool] = 2.0 * (best - fits[*tool]));
        lags[actor] += if best > RELATED { RELATED / 2.0 } else { 0.0 };
    }

    /// For the turn after the user's message, where the `first` tool has the `best` score.
    fn first_lead(&self, first: &ToolSpec, best: f32, query: &String) -> f32 {
        let clauses = &self.exchange.clauses;
        let is_asked = clauses.is_empty()
            || clauses.iter().take(CLAUSES).any(|it| can_ask_for(first, it.mood))
            || clauses.iter().any(asks);
        match () {
            // No model knows the user's own things by heart.
            () if is_asked && self.exchange.is_personal() && Nature::of(first) == Nature::Reads => best,
            // Its few words of order are like no tool, and a model that makes no call says that it has kept the text.
            () if self.exchange.dictates_to(first) => best.max(RELATED + RELATED / 2.0),
            // A name thins the likeness of a bare order, which is no small talk.
            () if !clauses.is_empty() && clauses.iter().all(|it| it.mood == Mood::Request) => {
                let plain = self.relevance.nearest(query, &PLAIN_ORDERS.map(String::from));
                best - (RELATED / 2.0).max(plain)
            }
            // Small talk and general knowledge compete with the tools.
            () if is_asked => {
                let plain = self.relevance.nearest(query, &PLAIN.map(|(question, _)| question.to_owned()));
                best - RELATED.max(plain + RELATED / 2.0)
            }
            // A call that is forbidden is answered truthfully, where a model that is kept from it may say that it has acted.
            () if self.has_mood(Mood::Prohibition) && best > RELATED => best,
            () => f32::MIN,
        }
    }

    /// Likewise for a turn after a result.
    fn later_lead(&self, first: &ToolSpec, best: f32) -> f32 {
        let (exchange, steps) = (self.exchange, &self.exchange.steps);
        let is_read = Nature::of(first) == Nature::Reads && steps.iter().any(|step| step.call.name == first.name);
        match () {
            () if exchange.is_conditional()
                || steps.last().is_some_and(|last| last.reads && last.has_found_nothing()) =>
            {
                0.0
            }
            () if self.open.iter().any(|clause| exchange.has_unused_value(clause)) => f32::MAX,
            () if self.open.is_empty() || is_read => -RELATED,
            () => best - RELATED,
        }
    }

    /// The clause that is next, or the whole request if no part of it has been served.
    fn reminder(&self, is_acted_on: bool) -> Option<String> {
        let (exchange, text) = (self.exchange, &self.exchange.request);
        exchange.steps.last()?.result.as_ref().filter(|result| !result.is_error)?;
        let next = self.open.iter().find(|clause| exchange.has_unused_value(clause)).or(self.open.first());
        let words = next.filter(|_| is_acted_on || self.has_mood(Mood::Lookup)).map_or(text.source(), |clause| {
            let end = text.words.get(clause.words.end).map_or(text.source().len(), |after| after.bytes.start);
            &text.source()[text.words[clause.words.start].bytes.start..end]
        });
        (words.len() <= REMINDER_BYTES).then(|| words.trim().into())
    }
}

fn asks(clause: &Clause) -> bool {
    matches!(clause.mood, Mood::Request | Mood::Lookup | Mood::Question)
}

fn top(scores: &[f32]) -> f32 {
    scores.iter().copied().fold(f32::MIN, f32::max)
}
