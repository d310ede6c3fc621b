//! Times, each beside what the API server itself needs.

use std::{fmt, time::Duration};

use anyhow::Result;
use serde_json::json;

use super::stage::{self, Stage, Watch, config_map};

/// What no controller can beat: one write of a source and its event, and one write of the whole target and its event.
pub struct Floor {
    texts: [String; 2],
    watches: [Watch; 2],
    samples: usize,
}

impl Floor {
    pub fn new(stage: &Stage, source: &str, target: &str) -> Result<Self> {
        stage.create(["floor-source", "floor-target"].map(|name| config_map(name, &json!({}), "")))?;
        let watches = [stage.watch("metadata.name%3Dfloor-source")?, stage.watch("metadata.name%3Dfloor-target")?];
        Ok(Self { texts: [source.into(), target.into()], watches, samples: 0 })
    }

    pub fn sample(&mut self, stage: &Stage) -> Result<Duration> {
        self.samples += 1;
        let (mark, [source, target]) = (token(self.samples), &mut self.watches);
        let first = stage::patch("floor-source", &json!({"data": {"k": format!("{mark}{}", self.texts[0])}}))?;
        let second = stage::replace(&config_map("floor-target", &json!({}), &format!("{mark}{}", self.texts[1])))?;
        Ok(stage.time(first, source, &mark)? + stage.time(second, target, &mark)?)
    }
}

pub fn token(sample: usize) -> String {
    format!("edit-{sample}-end")
}

/// The least time that so many percent of them do not exceed.
pub fn percentile(mut times: Vec<Duration>, percent: usize) -> Duration {
    times.sort();
    times[(times.len() * percent).div_ceil(100) - 1]
}

#[derive(Default)]
pub struct Times {
    own: Vec<Duration>,
    floor: Vec<Duration>,
}

impl Times {
    pub fn add(&mut self, own: Duration, floor: Duration) {
        self.own.push(own);
        self.floor.push(floor);
    }

    pub fn len(&self) -> usize {
        self.own.len()
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [median, high] = [50, 99].map(|percent| percentile(self.own.clone(), percent));
        let floor = percentile(self.floor.clone(), 50);
        let [ratio, high] = [median, high].map(|it| it.as_secs_f64() / floor.as_secs_f64());
        write!(f, "{ratio:.1} times, p99 {high:.1} ({median:.1?} against {floor:.1?}, {} samples)", self.len())
    }
}
