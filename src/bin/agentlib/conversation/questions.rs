//! Puts a run's questions to the user.

use std::io::IsTerminal;

use agentlib::{Error, Question, Refusal, Schema, Value};

use super::{Conversation, form};
use crate::browser;
use crate::failure::Failure;
use crate::lines::Line;
use crate::output::printable;

enum Said {
    Yes,
    Always,
    No,
    Values(Value),
    Cancel,
    /// The input has ended, or the system asks us to stop.
    Nothing,
}

impl Conversation<'_> {
    /// Puts one question, and says whether it got an answer. The run pauses again if there are more.
    pub(super) async fn put_question(&mut self) -> Result<bool, Failure> {
        let questions = self.runner.questions();
        if let Some(question) = questions.iter().find(|question| self.approve_all && !question.needs_user) {
            return Ok(self.runner.answer(&question.call.id, true).await.map(|()| true)?);
        }
        let Some(question) = questions.first() else { return Ok(false) };
        if !std::io::stdin().is_terminal() {
            self.output.note(&unattended(question));
            return Ok(false);
        }
        let (id, mut complaint) = (&question.call.id, None);
        loop {
            let answered = match self.hear(question, complaint.take()).await? {
                Said::Yes => self.runner.answer(id, true).await,
                Said::Always => self.runner.answer_always(id).await,
                Said::No => self.runner.answer(id, false).await,
                Said::Values(values) => self.runner.answer_form(id, values).await,
                Said::Cancel => self.runner.cancel().await,
                Said::Nothing => return Ok(false),
            };
            match answered {
                Err(Error::Refused(Refusal::InvalidAnswer(cause))) => complaint = Some(cause),
                Err(Error::Refused(Refusal::NoQuestion(_))) => {
                    self.output.note("[the question had been withdrawn]");
                    return Ok(true);
                }
                answered => return Ok(answered.map(|()| true)?),
            }
        }
    }

    async fn hear(&mut self, question: &Question, complaint: Option<String>) -> Result<Said, Failure> {
        let Question { call, text, needs_user, form, url, .. } = question;
        let prompt = match (form, url, complaint) {
            (.., Some(complaint)) => format!("That does not fit: {complaint}. Try again? [y/N] "),
            (Some(_), ..) => format!("{text}\nAnswer it? [y/N] "),
            (_, Some(url), _) => {
                format!("{text}\n{url}\nOpen this page of {}? [y/N] ", url.split('/').nth(2).unwrap_or(url))
            }
            _ => format!("{text} {} {} ", call.arguments, if *needs_user { "[y/N]" } else { "[y/N/always]" }),
        };
        Ok(match (self.yes_or_no(&prompt).await?, form, url) {
            (Said::Yes | Said::Always, Some(form), _) => self.fill(form).await?,
            (Said::Yes | Said::Always, _, Some(url)) => {
                browser::open(url);
                self.line("Press Enter once you are done there. ").await?.map_or_else(|said| said, |_| Said::Yes)
            }
            (said, ..) => said,
        })
    }

    async fn fill(&mut self, form: &Schema) -> Result<Said, Failure> {
        loop {
            let mut values = serde_json::Map::new();
            for field in form::fields(form) {
                match self.line(&field.prompt()).await?.map(|typed| field.value(&typed)) {
                    Ok(Value::Null) => {}
                    Ok(value) => drop(values.insert(field.name.into(), value)),
                    Err(said) => return Ok(said),
                }
            }
            let values = Value::from(values);
            match self.line(&format!("Send {values}? [y/N/edit] ")).await?.map(|typed| typed.to_lowercase()).as_deref()
            {
                Ok("y" | "yes") => return Ok(Said::Values(values)),
                Ok("e" | "edit") => {}
                Ok(_) => return Ok(Said::No),
                Err(Said::Cancel) => return Ok(Said::Cancel),
                Err(_) => return Ok(Said::Nothing),
            }
        }
    }

    async fn yes_or_no(&mut self, prompt: &str) -> Result<Said, Failure> {
        let said = |typed: String| match typed.to_lowercase().as_str() {
            "y" | "yes" => Said::Yes,
            "a" | "always" => Said::Always,
            _ => Said::No,
        };
        Ok(self.line(prompt).await?.map_or_else(|said| said, said))
    }

    /// A line, or what came in its place. A server has written parts of the `prompt`.
    async fn line(&mut self, prompt: &str) -> Result<Result<String, Said>, Failure> {
        Ok(match self.read(printable(prompt)).await? {
            Some(Line::Text(text)) => Ok(text),
            Some(Line::Interrupted) => Err(Said::Cancel),
            Some(Line::End) | None => Err(Said::Nothing),
        })
    }
}

fn unattended(Question { call, text, needs_user, form, url, .. }: &Question) -> String {
    let id = &call.id;
    let (subject, flags) = match (form, url) {
        (Some(form), _) => (form.as_json()["properties"].to_string(), format!("--fill {id}=JSON or --decline {id}")),
        (_, Some(url)) => (url.clone(), format!("--approve {id} after your visit or --decline {id}")),
        _ if *needs_user => (call.arguments.to_string(), format!("--approve {id} or --decline {id}")),
        _ => (call.arguments.to_string(), "--yes".into()),
    };
    format!("{text} {subject} Resume with {flags}, or on a terminal, to answer.")
}
