//! Properties of the engine, over random policies and workloads. The seed is fixed, so a failure
//! repeats. For a longer search, set `PROPTEST_CASES` and `PROPTEST_RNG_SEED`.

pub mod generate;
pub mod parsers;
mod placement;

use proptest::test_runner::{Config, RngSeed};

pub fn seeded() -> Config {
    let config = Config { failure_persistence: None, ..Config::default() };
    match config.rng_seed {
        RngSeed::Random => Config { rng_seed: RngSeed::Fixed(1), ..config },
        RngSeed::Fixed(_) => config,
    }
}
