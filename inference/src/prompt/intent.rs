//! What the user's request still asks for, tool by tool. Only their own words count, and never a result's.

use agentlib_core::judgement::{Exchange, Nature, can_ask_for, last_request, said};
use agentlib_core::provider::ModelRequest;
use agentlib_core::run::{Message, Role};
use agentlib_core::spoken::{Clause, Mood, Text};
use agentlib_core::tool::ToolSpec;

use super::relevance::{Relevance, ranked};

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
        let tools = &request.tools;
        let exchange = Exchange::read(tools, "", messages)?;
        let (text, is_under_way) = (&exchange.request, messages.last()?.role() == Role::Tool);
        let is_acted_on = exchange.steps.iter().any(|step| !step.reads);
        let asks = |clause: &&Clause| matches!(clause.mood, Mood::Request | Mood::Lookup | Mood::Question);
        let open = if is_under_way && request.callable.is_empty() || is_acted_on {
            exchange.open_clauses()
        } else {
            exchange.clauses.iter().filter(asks).collect()
        };
        // The ends of a long message are where people put what they want done.
        let ends = open.iter().enumerate().filter(|(at, _)| *at < CLAUSES / 2 || at + CLAUSES / 2 >= open.len());
        let mut queries: Vec<_> = ends.map(|(_, clause)| text.without_content(clause.words.clone())).collect();
        if queries.is_empty() || !is_under_way {
            queries.truncate(if exchange.clauses.len() > 1 { CLAUSES } else { 0 });
            queries.insert(0, text.without_content(0..text.words.len()));
        }
        let mut scores = relevance.scores(tools, &queries);
        let top = |scores: &[f32]| scores.iter().copied().fold(f32::MIN, f32::max);

        // "And in Rome?" says little by itself, and goes on with the last request.
        let before = &messages[..last_request(messages)?];
        let earlier = before
            .iter()
            .rposition(|it| it.role() == Role::User)
            .filter(|at| before[*at..].iter().any(|it| it.calls().next().is_some()));
        if let Some(at) = earlier.filter(|_| !is_under_way && exchange.goes_on()) {
            queries.push(format!("{} {}", said(&before[at]).1, text.source()));
            scores.extend(relevance.scores(tools, &queries[queries.len() - 1..]));
        }
        // No question asks for an action.
        let is_asked_for = |tool: &ToolSpec| {
            exchange.clauses.iter().all(|it| it.mood != Mood::Question)
                || exchange.clauses.iter().any(|it| can_ask_for(tool, it.mood))
        };
        for (tool, _) in tools.iter().enumerate().filter(|(_, tool)| !is_asked_for(tool)) {
            scores.iter_mut().for_each(|scores| scores[tool] = 0.0);
        }
        // "Save a note" asks for no search of the notes.
        let is_errand =
            |it: &Clause| it.mood == Mood::Request && text.words[it.words.clone()].iter().any(|word| word.is_errand());
        if !is_under_way
            && exchange.clauses.iter().any(is_errand)
            && !exchange.clauses.iter().any(|it| matches!(it.mood, Mood::Lookup | Mood::Question))
        {
            for tool in (0..tools.len()).filter(|tool| tools[*tool].read_only == Some(true)) {
                scores.iter_mut().for_each(|scores| scores[tool] -= RELATED / 2.0);
            }
        }
        // A clause that is like no tool has no say in which is meant.
        let best = scores.iter().map(|scores| top(scores)).fold(f32::MIN, f32::max);
        let is_heard: Vec<_> =
            scores.iter().map(|scores| top(scores) >= best.min(RELATED).max(best / 2.0).min(best)).collect();
        let heard = || scores.iter().zip(&is_heard).filter(|(_, is_heard)| **is_heard).map(|(scores, _)| scores);
        let mut lags: Vec<_> =
            (0..tools.len()).map(|tool| heard().map(|it| top(it) - it[tool]).fold(f32::MAX, f32::min)).collect();
        let most: Vec<_> = (0..tools.len()).map(|tool| heard().map(|it| it[tool]).fold(f32::MIN, f32::max)).collect();
        let mut order = ranked(&most);
        order.sort_by_key(|tool| lags[*tool] > 0.0);
        let first = &tools[*order.first()?];
        // The lookup that can give what the best tool lacks comes before that tool, unless the user has named one.
        let is_named = exchange.steps.is_empty() && exchange.clauses.iter().any(|clause| clause.mood == Mood::Lookup);
        let reads = |tool: &usize| Nature::of(&tools[*tool]) == Nature::Reads;
        let acting = order.iter().find(|tool| !reads(tool)).filter(|tool| {
            lags[**tool] == 0.0
                || request.must_call
                || exchange.clauses.iter().all(|it| it.mood == Mood::Request) && lags[**tool] < RELATED / 2.0
        });
        let may_look = !is_named
            && request
                .callable
                .iter()
                .all(|name| tools.iter().any(|it| it.name == *name && Nature::of(it) == Nature::Reads));
        if let Some(&acting) = acting.filter(|_| may_look && open.iter().any(|it| it.mood == Mood::Request))
            && let Some(lack) = exchange.lack_of(&tools[acting])
        {
            let fits = relevance.scores(tools, &[lack]).swap_remove(0);
            let best = (0..tools.len()).filter(reads).map(|tool| fits[tool]).fold(f32::MIN, f32::max);
            (0..tools.len()).filter(reads).for_each(|tool| lags[tool] = 2.0 * (best - fits[tool]));
            lags[acting] += if best > RELATED { RELATED / 2.0 } else { 0.0 };
        }

        let lead = if !is_under_way {
            let is_wanted = exchange.clauses.is_empty()
                || exchange.clauses.iter().any(|it| asks(&it) || can_ask_for(first, it.mood));
            let is_unknowable = exchange.is_personal() && Nature::of(first) == Nature::Reads;
            // A call that is forbidden is answered truthfully, where a model kept from it may say that it has acted.
            let is_forbidden = exchange.clauses.iter().any(|it| it.mood == Mood::Prohibition) && best > RELATED;
            if is_wanted || is_forbidden { best - if is_unknowable { 0.0 } else { RELATED } } else { f32::MIN }
        } else if exchange.is_conditional()
            || exchange.steps.last().is_some_and(|last| last.has_found_nothing() && last.reads)
        {
            0.0
        } else if open.iter().any(|clause| exchange.has_unused_value(clause)) {
            f32::MAX
        } else {
            let is_read =
                Nature::of(first) == Nature::Reads && exchange.steps.iter().any(|step| step.call.name == first.name);
            if open.is_empty() || is_read { -RELATED } else { best - RELATED }
        };
        let words = match open
            .iter()
            .find(|clause| lead > 0.0 && (exchange.has_unused_value(clause) || open.len() == 1))
            .or(open.first())
        {
            _ if !is_under_way
                || exchange.steps.last().is_some_and(|last| last.result.as_ref().is_some_and(|it| it.is_error)) =>
            {
                None
            }
            Some(clause)
                if lead > 0.0 && (is_acted_on || exchange.clauses.iter().any(|it| it.mood == Mood::Lookup)) =>
            {
                Some(
                    text.words[clause.words.start].bytes.start
                        ..text.words.get(clause.words.end).map_or(text.source().len(), |next| next.bytes.start),
                )
            }
            _ if lead > 0.0 => Some(0..text.source().len()),
            _ => None,
        };
        let reminder =
            words.map(|words| text.source()[words].trim().to_owned()).filter(|words| words.len() <= REMINDER_BYTES);
        let spent =
            exchange.steps.iter().filter(|step| !step.reads).map(|step| step.call.arguments.to_string()).collect();
        let sources = [exchange.request].into_iter().chain(exchange.found).collect();
        Some(Self { lags, order, lead, queries, sources, reminder, spent })
    }
}
