//! `langoal prompt`: what a language model is asked, as templates or as an example.

use std::path::PathBuf;

use lang_guide::Role;
use langoal::Scene;

use crate::audit::{Subject, states};
use crate::failure::Failure;
use crate::output::{print, printable, printable_json};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Print the templates filled in for one state, as a model would get them
    #[arg(long)]
    example: bool,
    /// Take that state from the start of this file, as `audit` reads it
    #[arg(long, value_name = "FILE", requires = "example")]
    load_states: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let config = args.subject.config(&[])?;
    let guides = args.subject.guides()?;
    if !args.example {
        let mut text = String::from("# Jinja templates. Edit them, and give this file to --config.\n[guide.prompts]\n");
        for (name, template) in config.prompts.templates() {
            let is_literal = !template.contains("'''") && shown(template) == template;
            // A JSON string is a TOML string too.
            let value = if is_literal {
                format!("'''\n{template}'''")
            } else {
                printable_json(&serde_json::Value::from(template).to_string())
            };
            text += &format!("{name} = {value}\n");
        }
        return print(&text);
    }
    let scenes = match (&args.load_states, args.subject.file()) {
        (Some(path), _) => states::read(path, Some(1), guides.verifier().domain())?,
        (None, Some(_)) => vec![Scene::default()],
        (None, None) => states::play(0, 1).map_err(Failure::other)?,
    };
    let conversations = guides.preview(&config, &scenes[0]).map_err(Failure::input)?;
    let mut parts = Vec::new();
    for (conversation, name) in conversations.iter().zip(["question", "correction"]) {
        let is_first = parts.is_empty();
        for message in conversation.messages() {
            match message.role {
                Role::System if is_first => parts.push(format!("[system]\n{}\n", shown(&message.content))),
                Role::System => {}
                _ => parts.push(format!("[{name}]\n{}\n", shown(&message.content))),
            }
        }
    }
    print(&parts.join("\n"))
}

/// `text` with its lines kept, and nothing that could drive a terminal.
fn shown(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}
