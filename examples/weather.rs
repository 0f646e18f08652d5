//! An agent with one typed tool and a local model.

use agentlib::{AgentSpec, BoxError, Example, RunConfig, Runner, json, local_model, typed_tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Place {
    city: String,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let weather = typed_tool("weather.get", "Get a city's weather.", |place: Place, _| async move {
        Ok(format!("{} is sunny", place.city))
    });
    // The starter model was not trained on tools, and learns from examples.
    let example = Example::new("Weather in Oslo?", json!({"city": "Oslo"})).outcome("Oslo is wet", "It is wet there.");
    let agent = AgentSpec::new("forecaster", "Be brief.").tool(weather.idempotent(true).example(example));
    let runner = Runner::start(RunConfig::new(agent, local_model("smollm2-135m").await?)).await?;
    println!("{}", runner.ask("Weather in Lima?").await?);
    Ok(())
}
