//! Random tables give the rows that SQLite gives, in the same order, however the job is run.

use fastrand::Rng;
use rusqlite::types::Value;

use super::{rows, source, stage};
use crate::project::Project;

const WAYS: [[&str; 4]; 4] = [
    ["--workers", "1", "--env", "RESTAGE_MEMORY=1 GiB"],
    ["--workers", "4", "--env", "RESTAGE_MEMORY=1 GiB"],
    ["--workers", "1", "--env", "RESTAGE_MEMORY=64 KiB"],
    ["--workers", "4", "--env", "RESTAGE_MEMORY=600 KiB"],
];

/// Two tables, as files and in SQLite, and stages that should each give what a query does.
struct Trial {
    project: Project,
    database: rusqlite::Connection,
    job: String,
    queries: Vec<String>,
}

impl Trial {
    fn new(seed: u64, sizes: [usize; 2]) -> Trial {
        let database = rusqlite::Connection::open_in_memory().unwrap();
        let job = source("a", "id bigint; k integer; t varchar; n bigint; pad varchar")
            + &source("b", "id bigint; k decimal(20,0); t varchar(40); n bigint; pad varchar");
        let (trial, mut random) = (
            Trial { project: Project::new(), database, job, queries: Vec::new() },
            Rng::with_seed(seed),
        );
        trial.table("a", sizes[0], &mut random);
        trial.table("b", sizes[1], &mut random);
        trial
    }

    /// One key is skewed in `b`, and the padding makes a file several chunks long.
    fn table(&self, name: &str, size: usize, random: &mut Rng) {
        self.database.execute_batch(&format!("CREATE TABLE {name} (id, k, t, n)")).unwrap();
        let mut insert =
            self.database.prepare(&format!("INSERT INTO {name} VALUES (?, ?, ?, ?)")).unwrap();
        let mut file = String::from("id,k,t,n,pad\n");
        for id in 0..size as i64 {
            let k = if name == "b" && id % 3 == 0 { 7 } else { random.i64(-1500..1500) };
            let t = "long shared start ".repeat(random.usize(..2))
                + ["a", "A", "b", "ab", "é"][random.usize(..5)];
            let n = random.i64(-50..50) << random.u32(..40);
            let [k, t, n] = [k.into(), t.into(), n.into()]
                .map(|value| if random.u8(..12) == 0 { Value::Null } else { value });
            let row = [id.into(), k, t, n];
            insert.execute(rusqlite::params_from_iter(&row)).unwrap();
            file += &format!("{},{}\n", line(&row), "x".repeat(120));
        }
        self.project.write(&format!("{name}.csv"), file);
    }

    fn expect(&mut self, type_name: &str, settings: &str, columns: &[&str], query: &str) {
        let name = format!("s{}", self.queries.len());
        self.job += &format!("[stages.all_{name}]\ntype = \"{type_name}\"\n{settings}\n");
        self.job +=
            &stage(&name, "transformer", &format!("input = \"all_{name}\"\ncolumns = {columns:?}"));
        self.queries.push(query.into());
    }

    fn run(self) {
        self.project.job("J", &self.job);
        let answers: Vec<_> = self.queries.iter().map(|query| self.answer(query)).collect();
        for way in WAYS {
            self.project.run("J", &way);
            for (number, (query, answer)) in self.queries.iter().zip(&answers).enumerate() {
                let got = rows(&self.project, &format!("s{number}"));
                let difference = got.iter().zip(answer).find(|(got, wanted)| got != wanted);
                assert_eq!((difference, got.len()), (None, answer.len()), "{way:?}: {query}");
            }
        }
    }

    fn answer(&self, query: &str) -> Vec<String> {
        let mut statement = self.database.prepare(query).unwrap();
        let width = statement.column_count();
        let rows = statement.query_map([], |row| {
            (0..width).map(|at| row.get(at)).collect::<Result<Vec<Value>, _>>()
        });
        rows.unwrap().map(|row| line(&row.unwrap())).collect()
    }
}

fn line(values: &[Value]) -> String {
    let texts = values.iter().map(|value| match value {
        Value::Integer(number) => number.to_string(),
        Value::Text(text) => text.clone(),
        _ => String::new(),
    });
    texts.collect::<Vec<_>>().join(",")
}

fn trials() -> impl Iterator<Item = Trial> {
    (1..).zip([[5000, 6000], [40, 0], [0, 40]]).map(|(seed, sizes)| Trial::new(seed, sizes))
}

#[test]
fn joins() {
    for mut trial in trials() {
        trial.database.execute_batch("CREATE INDEX by_key ON b (k)").unwrap();
        for kind in ["inner", "left", "right", "full"] {
            let (keys, and) = match kind {
                "inner" | "full" => ("'k'", ""),
                _ => ("'k', 't caseless'", "AND lower(a.t) = lower(b.t)"),
            };
            trial.expect(
                "join",
                &format!("input = ['a', 'b']\nkeys = [{keys}]\nkind = '{kind}'"),
                &["id", "k", "id_right", "n_right"],
                &format!(
                    "SELECT a.id, coalesce(a.k, b.k), b.id, b.n FROM a {kind} JOIN b ON a.k = b.k {and} \
                     ORDER BY a.id NULLS LAST, b.id"
                ),
            );
        }
        trial.run();
    }
}

#[test]
fn sorts() {
    for mut trial in trials() {
        for (input, keys, order) in [
            ("a", "'k desc', 'n nulls last'", "k DESC NULLS FIRST, n NULLS LAST"),
            ("b", "'t desc nulls last', 'k'", "t DESC, k"),
            ("b", "'t caseless'", "lower(t)"),
        ] {
            let query = format!("SELECT id, k, t, n FROM {input} ORDER BY {order}, id");
            trial.expect(
                "sort",
                &format!("input = '{input}'\nkeys = [{keys}]"),
                &["id", "k", "t", "n"],
                &query,
            );
        }
        trial.expect(
            "sort",
            "input = 'b'\nkeys = ['k']\nkey_change = 'starts'",
            &["id", "starts"],
            "SELECT id, row_number() OVER (PARTITION BY k ORDER BY id) = 1 FROM b ORDER BY k, id",
        );
        trial.run();
    }
}

#[test]
fn aggregates() {
    let measures = [
        ("count(*)", "count(*)"),
        ("count(n)", "count(n)"),
        ("count(distinct t)", "count(DISTINCT t)"),
        ("count(distinct n)", "count(DISTINCT n)"),
        ("sum(n)", "sum(n)"),
        ("min(t)", "min(t)"),
        ("max(k)", "max(k)"),
        ("range(n)", "max(n) - min(n)"),
        ("first(n)", "json_group_array(n ORDER BY id) FILTER (WHERE n NOT NULL) ->> 0"),
        ("last(t)", "json_group_array(t ORDER BY id DESC) FILTER (WHERE t NOT NULL) ->> 0"),
    ];
    let columns: Vec<_> =
        (0..).zip(measures).map(|(at, (ours, _))| format!("m{at} = {ours}")).collect();
    let selected = measures.map(|(_, theirs)| theirs).join(", ");
    for mut trial in trials() {
        for keys in [&["k", "t"][..], &["t"], &["k"], &[]] {
            let query = match keys.join(", ") {
                list if list.is_empty() => format!("SELECT {selected} FROM b"),
                list => format!("SELECT {list}, {selected} FROM b GROUP BY {list} ORDER BY {list}"),
            };
            trial.expect(
                "aggregator",
                &format!("input = 'b'\nkeys = {keys:?}\ncolumns = {columns:?}"),
                &["*"],
                &query,
            );
        }
        trial.run();
    }
}

#[test]
fn duplicates_changes_and_ranges() {
    for mut trial in trials() {
        trial.database.execute_batch("CREATE INDEX by_key ON b (k)").unwrap();
        for (keep, function) in [("first", "min"), ("last", "max")] {
            let query = format!(
                "SELECT id, t FROM b WHERE id IN (SELECT {function}(id) FROM b GROUP BY k, t)"
            );
            let settings = format!("input = 'b'\nkeys = ['k', 't']\nkeep = '{keep}'");
            trial.expect(
                "remove_duplicates",
                &settings,
                &["id", "t"],
                &format!("{query} ORDER BY id"),
            );
        }
        for name in ["a", "b"] {
            let place =
                "ifnull(k, 'null') || '/' || row_number() OVER (PARTITION BY k ORDER BY id)";
            let table = format!("CREATE TABLE n{name} AS SELECT *, {place} AS place FROM {name}");
            trial
                .database
                .execute_batch(&format!("{table}; CREATE INDEX by_{name} ON n{name} (place)"))
                .unwrap();
        }
        trial.expect(
            "change_capture",
            "input = ['b', 'a']\nkeys = ['k']\nvalues = ['t']",
            &["id", "change_code"],
            "SELECT coalesce(na.id, nb.id), CASE WHEN nb.id ISNULL THEN 1 WHEN na.id ISNULL THEN 2 \
             WHEN na.t IS NOT nb.t THEN 3 END AS code FROM na FULL JOIN nb USING (place) \
             WHERE code ORDER BY na.id NULLS LAST, nb.id",
        );
        trial.expect(
            "lookup",
            "input = 'a'\nreference = 'b'\nkeys = ['k', 'n > n', 'id <= id']\nmissing = 'continue'",
            &["id", "id_right"],
            "SELECT id, (SELECT min(id) FROM b WHERE a.k = b.k AND a.n > b.n AND a.id <= b.id) FROM a",
        );
        trial.run();
    }
}

#[test]
fn floats_come_out_the_same_in_every_way() {
    let (project, mut random) = (Project::new(), Rng::with_seed(1));
    let row = |_| {
        format!(
            "{},{:e}\n",
            random.u32(..900),
            (random.f64() - 0.5) * 10_f64.powi(random.i32(-9..30))
        )
    };
    project.write("a.csv", String::from("k,x\n") + &(0..30_000).map(row).collect::<String>());
    let columns = "columns = ['s = sum(x)', 'm = avg(x)', 'v = variance(x)']";
    project.job(
        "J",
        source("a", "k integer; x double")
            + &stage("s", "aggregator", &format!("input = 'a'\nkeys = ['k']\n{columns}")),
    );
    let results = WAYS.map(|way| {
        project.run("J", &way);
        rows(&project, "s")
    });
    assert_eq!(results[0].len(), 900);
    assert!(results.iter().all(|result| *result == results[0]));
}
