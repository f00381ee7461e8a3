//! Random values for the properties that run against a control plane.
//!
//! The seed is fixed, so a failure repeats. For a longer search, set `PROPTEST_CASES` and
//! `PROPTEST_RNG_SEED`.

use std::env;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};

pub struct Seeded(TestRunner);

impl Seeded {
    pub fn new(cases: u32) -> Self {
        let config = Config::default();
        let cases = if env::var_os("PROPTEST_CASES").is_some() { config.cases } else { cases };
        Self(TestRunner::new(match config.rng_seed {
            RngSeed::Random => Config { cases, rng_seed: RngSeed::Fixed(1), ..config },
            RngSeed::Fixed(_) => Config { cases, ..config },
        }))
    }

    pub fn cases(&self) -> u32 {
        self.0.config().cases
    }

    pub fn draw<S: Strategy>(&mut self, strategy: &S) -> S::Value {
        strategy.new_tree(&mut self.0).expect("no strategy filters").current()
    }
}
