//! A value has one JSON form, whether it comes from the snapshot or from the binlog.

use serde_json::{Value, json};

use crate::fixture::Fixture;

/// A type, a value in SQL, and that value in JSON.
const CASES: &[(&str, &str, &str)] = &[
    ("YEAR", "0", "0"),
    ("YEAR", "2155", "2155"),
    ("TINYINT", "-128", "-128"),
    ("TINYINT UNSIGNED", "255", "255"),
    ("SMALLINT UNSIGNED", "65535", "65535"),
    ("MEDIUMINT", "-8388608", "-8388608"),
    ("MEDIUMINT UNSIGNED", "16777215", "16777215"),
    ("BIT(10)", "513", "513"),
    ("INT UNSIGNED", "4294967295", "4294967295"),
    ("BIGINT", "-9223372036854775808", "-9223372036854775808"),
    ("BIGINT UNSIGNED", "~0", "18446744073709551615"),
    ("FLOAT", "0.1", "0.1"),
    ("DOUBLE", "-1.5e300", "-1.5e300"),
    (
        "DECIMAL(30,10)",
        "-1000000001.05",
        r#""-1000000001.0500000000""#,
    ),
    ("DECIMAL(30,2)", "0.5", r#""0.50""#),
    ("DECIMAL(4,4)", "-0.001", r#""-0.0010""#),
    ("DECIMAL(20,0)", "0", r#""0""#),
    ("DECIMAL(20,2)", "0", r#""0.00""#),
    ("DECIMAL(6,1) ZEROFILL", "12", r#""12.0""#),
    ("CHAR(200)", "'pad  '", r#""pad""#),
    ("VARCHAR(9)", r#"'🦀"\n '"#, r#""🦀\"\n ""#),
    ("VARCHAR(9) CHARSET latin1", "'é€'", r#""é€""#),
    ("TINYTEXT CHARSET utf8mb3", "'ü'", r#""ü""#),
    ("LONGTEXT COLLATE utf8mb4_bin", "''", r#""""#),
    ("CHAR(3) CHARSET ascii", "'a'", r#""a""#),
    ("BINARY(4)", "x'ff'", r#""/wAAAA==""#),
    ("VARBINARY(4)", "x'ff00'", r#""/wA=""#),
    ("MEDIUMBLOB", "x'00'", r#""AA==""#),
    ("ENUM('a','é') CHARSET latin1", "'é'", r#""é""#),
    ("ENUM('a')", "'invalid'", r#""""#),
    (
        "SET('a','b','c','d','e','f','g','h','ï')",
        "'ï,b'",
        r#""b,ï""#,
    ),
    ("DATE", "'2024-02-29'", r#""2024-02-29""#),
    ("DATE", "0", r#""0000-00-00""#),
    (
        "DATETIME(2)",
        "'9999-12-31 1:2:3.4'",
        r#""9999-12-31T01:02:03.400000""#,
    ),
    (
        "TIMESTAMP(3)",
        "'2038-01-19 3:14:7.05'",
        r#""2038-01-19T03:14:07.050000Z""#,
    ),
    (
        "TIMESTAMP",
        "'2001-01-01 00:00:00+02:00'",
        r#""2000-12-31T22:00:00.000000Z""#,
    ),
    ("TIMESTAMP", "0", r#""0000-00-00T00:00:00.000000Z""#),
    ("TIME", "'-838:59:59'", r#""-838:59:59.000000""#),
    ("TIME(3)", "'-0:0:0.5'", r#""-00:00:00.500000""#),
    ("TIME(6)", "'-25:0:1.000001'", r#""-25:00:01.000001""#),
    ("INT INVISIBLE", "1", "1"),
    ("INT AS (1 + 1) VIRTUAL", "DEFAULT", "2"),
];

#[test]
fn the_snapshot_and_the_binlog_agree() {
    let mut db = Fixture::new("types");
    let list =
        |item: &dyn Fn(usize) -> String| Vec::from_iter((0..CASES.len()).map(item)).join(",");
    let columns = list(&|i| format!("c{i} {}", CASES[i].0));
    let (names, values) = (list(&|i| format!("c{i}")), list(&|i| CASES[i].1.into()));
    let insert = format!("INSERT INTO t ({names}) VALUES ({values}); INSERT INTO t VALUES ()");
    db.sql(&format!(
        "CREATE TABLE t ({columns}, KEY ((c2 + 1))); {insert}"
    ));
    db.sql("SET GLOBAL time_zone = '+05:30'");
    let mut process = db.start();
    db.catch_up(&mut process);
    db.sql(&format!("SET GLOBAL time_zone = DEFAULT; {insert}"));
    db.catch_up(&mut process);

    let [_ddl, read, read_nulls, created, created_nulls] = &db.events()[..] else {
        panic!("expected a definition and four rows");
    };
    assert_eq!([&read["op"], &created["op"]], ["r", "c"]);
    for (i, (column_type, _, expected)) in CASES.iter().enumerate() {
        let expected: Value = serde_json::from_str(expected).unwrap();
        for event in [read, created] {
            let found = &event["after"][format!("c{i}")];
            assert_eq!(found, &expected, "{column_type} in op {}", event["op"]);
        }
    }
    assert_eq!(read["after"], created["after"]);
    assert_eq!(read_nulls["after"], created_nulls["after"]);
    assert_eq!(read_nulls["after"].get("c0"), Some(&json!(null)));
}

#[test]
fn other_types_are_refused_by_name_in_both() {
    for (database, column_type, message) in [
        ("with_json", "JSON", "the type JSON"),
        ("with_point", "POINT", "the type GEOMETRY"),
        ("with_time", "TIME(2)", "the type TIME(2)"),
        ("with_sjis", "TEXT CHARSET sjis", "the character set sjis"),
    ] {
        let message = format!("table t: column c: {message} is not supported");
        let mut db = Fixture::new(database);
        db.sql(&format!("CREATE TABLE t (c {column_type})"));
        db.start().fails_with(&message);

        db.sql("DROP TABLE t");
        let mut process = db.start();
        db.catch_up(&mut process);
        db.sql(&format!(
            "CREATE TABLE t (c {column_type}); INSERT INTO t VALUES ()"
        ));
        process.fails_with(&message);
    }
}
