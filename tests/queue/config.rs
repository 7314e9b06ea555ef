//! Debezium's properties.

use change_event_queue::Config;

use super::*;

const NIGHTLY: [(&str, &str); 6] = [
    ("max.queue.size", "81920"),
    ("max.batch.size", "20480"),
    ("max.queue.size.in.bytes", "268435456"),
    ("poll.interval.ms", "250"),
    ("poll.dispatch.interval.ms", "3600000"),
    ("queue.provider.type", "Memory"),
];

fn refusal(pairs: &[(&str, &str)]) -> String {
    let pairs = pairs
        .iter()
        .copied()
        .chain([("database.password", "hunter2")]);
    let message = Config::from_properties(pairs).unwrap_err().to_string();
    assert!(!message.contains("hunter2"));
    message
}

#[test]
fn every_spelling_means_the_same() {
    let bare = Config::from_properties(NIGHTLY).unwrap();
    let sizes = [
        bare.max_queue_size(),
        bare.max_batch_size(),
        bare.max_queue_size_in_bytes(),
    ];
    assert_eq!(sizes, [81920, 20480, 256 * MIB].map(Some));
    assert_eq!(bare.poll_interval(), Some(Duration::from_millis(250)));
    assert_eq!(bare.dispatch_interval(), Some(HOUR));
    for prefix in ["", "\u{feff}", "debezium.", " Debezium.Source."] {
        let dotted = NIGHTLY.map(|(key, value)| (format!("{prefix}{key} "), format!("\t{value} ")));
        let variables = dotted
            .clone()
            .map(|(key, value)| (key.to_uppercase().replace('.', "_"), value));
        assert_eq!(Config::from_properties(dotted.clone()).unwrap(), bare);
        assert_eq!(Config::from_properties(variables.clone()).unwrap(), bare);
        assert_eq!(
            Config::from_properties([dotted, variables].concat()).unwrap(),
            bare
        );
    }
}

#[test]
fn other_keys_are_ignored() {
    let others = [
        "debezium.sink.max.batch.size",
        "max.queue.size.x",
        "signal.poll.interval.ms",
        "",
        "队列",
    ];
    assert_eq!(
        Config::from_properties(others.map(|key| (key, "?"))),
        Ok(Config::default())
    );
}

#[test]
fn each_error_names_the_key_as_it_was_spelled_and_the_cause() {
    for (pairs, expected) in [
        (
            &[("MAX_QUEUE_SIZE", "8k")][..],
            r#"MAX_QUEUE_SIZE: "8k" is not a whole number from 1 to 16777216"#,
        ),
        (
            &[("max.batch.size", "0")],
            "max.batch.size: 0 is out of range: it must be from 1 to 16777216",
        ),
        (
            &[("poll.interval.ms", "-1")],
            r#"poll.interval.ms: "-1" is not a whole number from 0 to 9223372036854775807"#,
        ),
        (
            &[("queue.provider.type", "chronicle")],
            r#"queue.provider.type: "chronicle" is not supported: it must be "memory"; for a queue on disk, use the crate change-event-queue-disk"#,
        ),
        (
            &[("max.queue.size", "1"), ("debezium.max.queue.size", "2")],
            "debezium.max.queue.size: 2 disagrees with 1 in max.queue.size",
        ),
        (
            &[("max.batch.size", "2048"), ("max.queue.size", "1024")],
            "max.batch.size: 2048 is out of range: it must be from 1 to 1024, the value of max.queue.size",
        ),
    ] {
        assert_eq!(refusal(pairs), expected);
    }
    assert!(refusal(&[("max.queue.size.in.bytes", "68719476737")]).contains("out of range"));
}

#[test]
fn an_error_that_only_the_builder_can_see_names_the_key_too() {
    let config = Config::from_properties([("max.batch.size", "10000")]).unwrap();
    let error = Builder::<u8>::new().config(config).build().unwrap_err();
    assert_eq!(error.setting(), "max_batch_size (max.batch.size)");
}

#[test]
fn the_poll_interval_is_capped_and_says_so() {
    for (ms, warnings) in [("5000", 0), ("5500", 1)] {
        let config = Config::from_properties([("poll.interval.ms", ms)]).unwrap();
        assert_eq!(config.poll_interval(), Some(Duration::from_secs(5)));
        assert_eq!(config.warnings().len(), warnings);
    }
}

#[test]
fn a_config_sets_what_it_has_and_leaves_the_rest() {
    watchdog(|| {
        let config = Config::from_properties(NIGHTLY).unwrap();
        let (producer, consumer) = by_bytes(1)
            .config(config)
            .config(Config::default())
            .build()
            .unwrap();
        let metrics = producer.metrics();
        assert_eq!(
            (metrics.total_capacity, metrics.max_queue_size_in_bytes),
            (81920, 256 * MIB)
        );
        producer.enqueue_batch(&mut vec![1; 30_000]).unwrap();
        assert!(consumer.poll().unwrap().is_empty());
        producer.cut();
        assert_eq!(poll(&consumer).len(), 20480);
    });
}

#[test]
#[cfg(feature = "serde")]
fn serde_reads_and_writes_the_same_properties() {
    let read = |text: &str| serde_json::from_str::<Config>(text);
    let config =
        read(r#"{"MAX_QUEUE_SIZE": "10", "poll.interval.ms": 5500, "other": [{}]}"#).unwrap();
    let written = serde_json::to_string(&config).unwrap();
    assert_eq!(written, r#"{"max.queue.size":10,"poll.interval.ms":5500}"#);
    assert_eq!(read(&written).unwrap(), config);
    for (value, cause) in [
        ("-1", r#""-1""#),
        ("0", "range"),
        ("1.5", "whole"),
        ("null", "whole"),
    ] {
        let message = read(&format!(r#"{{"max.queue.size": {value}}}"#))
            .unwrap_err()
            .to_string();
        assert!(
            message.contains("max.queue.size") && message.contains(cause),
            "{message}"
        );
    }
    assert!(
        read("[]")
            .unwrap_err()
            .to_string()
            .contains("a map of properties")
    );
}

#[test]
#[cfg(feature = "serde")]
fn serde_reads_nested_tables_and_kafka_connects_config_object() {
    let expected =
        Config::from_properties([("max.queue.size", "100"), ("poll.interval.ms", "250")]);
    let expected = expected.unwrap();
    for text in [
        "max.queue.size = 100\npoll.interval.ms = 250",
        "[max.queue]\nsize = '100'\n[poll]\n'interval.ms' = 250",
        "[debezium.source]\nmax.queue.size = 100\npoll_interval_ms = 250\nport = 1.5",
        "max = { queue.size = 100, age = 2026-01-01 }\nPOLL_INTERVAL_MS = 250",
        "max.queue.size = 100\npoll.interval.ms = 250\n[debezium.sink]\nmax.batch.size = 0",
    ] {
        assert_eq!(toml::from_str::<Config>(text).unwrap(), expected, "{text}");
    }
    for text in [
        r#"{"name": "orders", "config": {"max.queue.size": "100", "poll.interval.ms": "250"}}"#,
        r#"{"config": {"max": {"queue": {"size": 100}}, "poll.interval.ms": 250}, "tasks": [{}]}"#,
        r#"{"max.queue.size": 100, "poll": {"interval.ms": 250, "x": null}, "config": true}"#,
    ] {
        assert_eq!(
            serde_json::from_str::<Config>(text).unwrap(),
            expected,
            "{text}"
        );
    }
}

#[test]
#[cfg(feature = "serde")]
fn one_key_can_be_the_table_that_holds_another() {
    let config: Config = toml::from_str("max.queue.size.in.bytes = 4096").unwrap();
    assert_eq!(
        (config.max_queue_size(), config.max_queue_size_in_bytes()),
        (None, Some(4096))
    );
}

#[test]
#[cfg(feature = "serde")]
fn a_bad_nested_value_is_refused_by_its_whole_key() {
    for (text, cause) in [
        ("max.queue.size = 0", "range"),
        ("max.queue.size = 1.5", "whole"),
        ("max.queue.size = true", "whole"),
        ("max.queue.size = [1]", "whole"),
        ("max.queue.size = 1\n'max.queue.size' = 2", "disagrees"),
        ("config.max.queue.size = 1\nmax.queue.size = 2", "disagrees"),
    ] {
        let error = toml::from_str::<Config>(text).unwrap_err();
        let message = error.message();
        assert!(
            message.contains("max.queue.size") && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn each_getter_has_its_setting_and_only_a_provider_on_disk_is_sent_to_the_disk_crate() {
    let config = Config::from_properties(NIGHTLY).unwrap();
    assert_eq!(
        (config.max_queue_size(), config.dispatch_interval()),
        (Some(81_920), Some(HOUR))
    );
    assert!(!refusal(&[("queue.provider.type", "tape")]).contains("disk"));
}

#[test]
#[cfg(feature = "serde")]
fn other_settings_may_have_any_shape_but_ours_may_not_be_a_table() {
    let read = serde_json::from_str::<Config>;
    assert_eq!(
        read(r#"{"columns": {"1": [{}]}, "max.queue.size": 9}"#)
            .unwrap()
            .max_queue_size(),
        Some(9)
    );
    assert!(read(r#"{"max.queue.size": {}}"#).is_err());
}
