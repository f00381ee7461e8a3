//! Prints explanations as they are made. Each explanation lists every rule and every node, so
//! thousands of them would not fit in memory together.

use super::ExplainFormat;
use super::text::{self, Page};
use crate::cli::output;
use crate::engine::analysis::explain::Explanation;

/// Output is held back until it reaches this size, so that a usual run that ends in an error prints
/// no partial report.
const HELD_BYTES: usize = 8 << 20;

pub struct Printer {
    format: ExplainFormat,
    held: String,
    pub workloads: usize,
    pub has_refusal: bool,
    /// A line for each workload that no node fits.
    pub stranded: Vec<String>,
}

impl Printer {
    pub fn new(format: ExplainFormat) -> Self {
        Self { format, held: String::new(), workloads: 0, has_refusal: false, stranded: vec![] }
    }

    pub fn add(&mut self, explanation: &Explanation) -> anyhow::Result<()> {
        let (page, is_first) = (Page(explanation), self.workloads == 0);
        match self.format {
            ExplainFormat::Text => {
                self.held += if is_first { "" } else { "\n" };
                self.held += &page.to_string();
            }
            ExplainFormat::Json => {
                self.held += if is_first { "{\n  \"workloads\": [\n    " } else { ",\n    " };
                self.held += &serde_json::to_string_pretty(explanation)?.replace('\n', "\n    ");
            }
            ExplainFormat::Yaml => text::diagnose(page),
        }
        self.workloads += 1;
        self.has_refusal |= explanation.outcome.is_refusal();
        self.stranded.extend(text::stranded(page));
        if self.held.len() > HELD_BYTES {
            output::print(std::mem::take(&mut self.held))?;
        }
        Ok(())
    }

    pub fn finish(&self) -> anyhow::Result<()> {
        let end = match (self.format, self.workloads) {
            (ExplainFormat::Json, 0) => "{\n  \"workloads\": []\n}\n",
            (ExplainFormat::Json, _) => "\n  ]\n}\n",
            (ExplainFormat::Text | ExplainFormat::Yaml, _) => "",
        };
        output::print(format_args!("{}{end}", self.held))
    }
}
