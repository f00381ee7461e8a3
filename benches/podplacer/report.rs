//! Rounds, medians, and the lines that are printed.

use std::fmt::{self, Display};
use std::time::Instant;

/// Measures each subject in turn, `count` times over, so that a slow moment hits them all alike.
pub fn interleaved<S, const N: usize>(
    count: usize,
    subjects: &[S; N],
    mut measure: impl FnMut(&S) -> f64,
) -> [Rounds; N] {
    let mut all = [const { Rounds(Vec::new()) }; N];
    for round in 0..count {
        for turn in 0..N {
            let position = (round + turn) % N;
            all[position].0.push(measure(&subjects[position]));
        }
    }
    all
}

/// Takes `count` rounds, each of which is the median of `turns` interleaved measurements. The range
/// of such rounds shows how far the median can be trusted.
pub fn medians<S, const N: usize>(
    count: usize,
    turns: usize,
    subjects: &[S; N],
    mut measure: impl FnMut(&S) -> f64,
) -> [Rounds; N] {
    let mut all = [const { Rounds(Vec::new()) }; N];
    for _ in 0..count {
        for (rounds, measured) in all.iter_mut().zip(interleaved(turns, subjects, &mut measure)) {
            rounds.0.push(measured.median());
        }
    }
    all
}

pub fn millis<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}

pub struct Rounds(pub Vec<f64>);

impl Rounds {
    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[(sorted.len() - 1) * percent / 100]
    }

    /// Round by round.
    pub fn with(&self, other: &Self, combine: fn(f64, f64) -> f64) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| combine(*a, *b)).collect())
    }

    pub fn over(&self, other: &Self) -> Self {
        self.with(other, |a, b| a / b)
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.with(other, |a, b| a - b)
    }
}

pub fn note(what: impl Display, figure: impl Display) {
    println!("  {:<66} {figure}", what.to_string());
}

pub fn at_least(what: impl Display, rounds: &Rounds, target: f64) {
    judged(what, rounds, "at least", target, rounds.median() >= target);
}

pub fn at_most(what: impl Display, rounds: &Rounds, target: f64) {
    judged(what, rounds, "at most", target, rounds.median() <= target);
}

fn judged(what: impl Display, rounds: &Rounds, bound: &str, target: f64, met: bool) {
    note(what, format_args!("{rounds}; {bound} {target}: {}", if met { "met" } else { "MISSED" }));
}

/// The median, and the range if there is one.
impl Display for Rounds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [least, median, most] = [0, 50, 100].map(|percent| self.percentile(percent));
        write!(f, "{median:.2}")?;
        if self.0.len() > 1 { write!(f, " ({least:.2} to {most:.2})") } else { Ok(()) }
    }
}

pub fn mib(kib: u64) -> Rounds {
    Rounds(vec![f64::from(u32::try_from(kib).expect("under 4 TiB")) / 1024.0])
}

/// The last and highest reading of a process's peak memory. `read` gives `None` once it has ended.
pub fn peak_kib(read: impl Fn() -> Option<u64>) -> u64 {
    let mut peak = 0;
    while let Some(kib) = read() {
        peak = peak.max(kib);
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    peak
}
