//! Writes log lines in the two formats that the Go controller had, so that log pipelines keep working.

use std::{fmt, io::Write as _};

use cmmc_shared::api::printable;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Map, Value, json};
use tracing::{
    Event, Subscriber,
    field::{Field, Visit},
};
use tracing_subscriber::{Layer, filter::Targets, layer::Context, prelude::*};

use crate::options::{Encoder, Log, TimeEncoding};

pub fn init(options: &Log) {
    let encoder = options.encoder.unwrap_or(if options.devel { Encoder::Console } else { Encoder::Json });
    // Libraries stay silent, because at some levels they log the bodies of responses.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), options.level);
    tracing_subscriber::registry().with(LogWriter { encoder, time: options.time_encoding }.with_filter(ours)).init();
}

struct LogWriter {
    encoder: Encoder,
    time: TimeEncoding,
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().into(), printable(value).into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().into(), value.into());
    }
}

impl<S: Subscriber> Layer<S> for LogWriter {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let line = self.line(Timestamp::now(), event.metadata().level().as_str(), fields.0);
        // A closed log is no reason to stop merging.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}

impl LogWriter {
    fn line(&self, now: Timestamp, level: &str, mut fields: Map<String, Value>) -> String {
        let seconds = now.as_duration().as_secs_f64();
        let time = match self.time {
            TimeEncoding::Epoch => json!(seconds),
            TimeEncoding::Millis => json!(seconds * 1000.0),
            TimeEncoding::Nanos => json!(now.as_nanosecond()),
            TimeEncoding::Iso8601 => json!(format!("{now:.3}")),
            TimeEncoding::Rfc3339 => json!(format!("{now:.0}")),
            TimeEncoding::Rfc3339nano => json!(now.to_string()),
        };
        let message = fields.remove("message").unwrap_or_default();
        if self.encoder == Encoder::Json {
            fields.insert("level".into(), level.to_lowercase().into());
            fields.insert("ts".into(), time);
            fields.insert("msg".into(), message);
            return format!("{}\n", Value::Object(fields));
        }
        let unquoted = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let fields = if fields.is_empty() { String::new() } else { format!("\t{}", Value::Object(fields)) };
        format!("{}\t{level}\t{}{fields}\n", unquoted(time), unquoted(message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(encoder: Encoder, time: TimeEncoding) -> String {
        let fields = json!({"message": "wrote", "bytes": 3}).as_object().unwrap().clone();
        LogWriter { encoder, time }.line(Timestamp::new(1_700_000_000, 250_000_000).unwrap(), "INFO", fields)
    }

    #[test]
    fn a_console_line_has_time_level_message_and_fields() {
        assert_eq!(line(Encoder::Console, TimeEncoding::Rfc3339), "2023-11-14T22:13:20Z\tINFO\twrote\t{\"bytes\":3}\n");
    }

    #[test]
    fn a_json_line_has_the_time_in_the_encoding_asked_for() {
        let times = [
            (TimeEncoding::Epoch, json!(1_700_000_000.25)),
            (TimeEncoding::Millis, json!(1_700_000_000_250.0)),
            (TimeEncoding::Nanos, json!(1_700_000_000_250_000_000_u64)),
            (TimeEncoding::Iso8601, json!("2023-11-14T22:13:20.250Z")),
            (TimeEncoding::Rfc3339nano, json!("2023-11-14T22:13:20.25Z")),
        ];
        for (encoding, time) in times {
            let line: Value = serde_json::from_str(&line(Encoder::Json, encoding)).unwrap();
            assert_eq!(line, json!({"level": "info", "ts": time, "msg": "wrote", "bytes": 3}));
        }
    }
}
