//! Jinja chat templates, rendered as transformers renders them.

use std::io::{self, Write};

use agentlib_core::provider::ModelError;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind, context};
use serde_json::Value;

use super::python;

pub(super) const CHATML: &str = "{% for message in messages %}<|im_start|>{{ message.role }}\n\
    {{ message.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n";

/// A template comes with the model's file, so its work and its output are bounded.
const FUEL: u64 = 20_000_000;
const MAX_PROMPT_BYTES: usize = 64 << 20;
const NAME: &str = "chat";

/// A compiled chat template.
pub struct Template(Environment<'static>);

impl Template {
    /// Compiles `source`, for a model whose first and last tokens have these names.
    pub fn new(source: &str, bos: &str, eos: &str) -> Result<Self, ModelError> {
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build().map_err(failed)?);
        environment.set_fuel(Some(FUEL));
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_global("bos_token", bos);
        environment.add_global("eos_token", eos);
        python::imitate(&mut environment);
        environment.add_function("raise_exception", |message: String| Err::<String, _>(invalid(message)));
        environment.add_function("strftime_now", |format: String| {
            jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::now()).map_err(invalid)
        });
        // `generation` only marks text for training. A block in its place trims the same white space.
        let source = ["{% ", "{%- "].iter().fold(source.to_owned(), |source, open| {
            source
                .replace(&format!("{open}generation "), &format!("{open}if true "))
                .replace(&format!("{open}endgeneration "), &format!("{open}endif "))
        });
        environment.add_template_owned(NAME, source).map_err(failed)?;
        Ok(Self(environment))
    }

    /// The prompt for the assistant's next turn. Messages and tools are in transformers' form.
    pub fn render(&self, messages: &[Value], tools: &[Value], thinking: bool) -> Result<String, ModelError> {
        let tools = Some(tools).filter(|tools| !tools.is_empty());
        let variables = context! { messages => Serde(messages), tools => Serde(tools), add_generation_prompt => true, enable_thinking => thinking };
        let mut prompt = Bounded(Vec::new());
        self.0
            .get_template(NAME)
            .and_then(|template| template.render_captured_to(variables, &mut prompt))
            .map_err(failed)?;
        Ok(String::from_utf8_lossy(&prompt.0).into())
    }
}

struct Bounded(Vec<u8>);

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_PROMPT_BYTES {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            self.0.write(bytes)
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn invalid(cause: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, cause.to_string())
}

fn failed(error: Error) -> ModelError {
    ModelError::Failed(format!("the model's chat template failed: {error}"))
}
