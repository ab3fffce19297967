//! What programs can say, and what comes out.

use paceline_jq::{Call, Error, LARGEST_INPUT, check, evaluate, has_arithmetic};

fn run(program: &str, input: impl AsRef<[u8]>) -> Result<String, Error> {
    let call = Call { owner: "t", programs: &[program], input: input.as_ref(), sent: r#"{"page":2}"# };
    evaluate(call).map(|outputs| outputs[0].trim_end().to_owned())
}

#[test]
fn each_program_has_its_own_lines() {
    let programs = &[".[]", "empty", "$sent.page"];
    let call = Call { owner: "t", programs, input: br#"[{"a": "x\ny"}, 2]"#, sent: r#"{"page":2}"# };
    assert_eq!(evaluate(call).unwrap(), ["{\"a\":\"x\\ny\"}\n2\n", "", "2\n"]);
}

#[test]
fn digits_are_kept() {
    for number in
        ["12345678901234567890123456789012345678", "-0.12345678901234567890123456789012345670", "1e9999"]
    {
        for program in [".", "tostring | tonumber", "-(-.)", "tojson | fromjson"] {
            assert_eq!(run(program, number).unwrap(), number, "{program}");
        }
    }
}

#[test]
fn ordinary_jq_works_and_gives_strict_json() {
    for (program, output) in [
        ("[nan, infinite, -infinite]", "[null,null,null]"),
        (r#"["+1.50", "007.5", "-0.5", " 12 "] | map(tonumber)"#, "[1.50,7.5,-0.5,12]"),
        ("[1700000000000 / 1000, 1 / 4, (2.7 | floor), pow(2; 10)]", "[1700000000,0.25,2,1024]"),
        (r#""env:prod" | ltrimstr("env:")"#, r#""prod""#),
        ("[[1, 2], [3]] | transpose", "[[1,3],[2,null]]"),
        (r#"[{Key: "a", Value: 1}, {name: "b", value: false}] | from_entries"#, r#"{"a":1,"b":false}"#),
        ("{a: 1} | with_entries(.value += 1) | to_entries", r#"[{"key":"a","value":2}]"#),
        ("[1, 2, 1] | [group_by(.)[] | add], any(. > 1), (.[0] | IN(1, 5))", "[2,2]\ntrue\ntrue"),
        (r#"("a,b" | split(",")) + [null, 1] | join("-")"#, r#""a-b--1""#),
        (r#""m-42" | sub("\\d+"; "n"), test("^M"; "i"), capture("(?<n>\\d+)").n"#, "\"m-n\"\ntrue\n\"42\""),
        (r#"86400 | todate | ., fromdate"#, "\"1970-01-02T00:00:00Z\"\n86400"),
        (r#""02/01/1970" | strptime("%d/%m/%Y") | mktime"#, "86400"),
        (r#""a b" | @uri, @base64"#, "\"a%20b\"\n\"YSBi\""),
        (".a.b[0]", "null"),
    ] {
        assert_eq!(run(program, "null").as_deref(), Ok(output), "{program}");
    }
    assert!(matches!(run("{(1): 2}", "null"), Err(Error::Failed(_))));
}

#[test]
fn nothing_outside_the_input_can_be_reached() {
    let calls = "env $ENV input inputs input_filename now localtime strflocaltime(1) halt halt(1) halt_error debug stderr";
    for program in calls.split(' ') {
        assert!(check(program).unwrap_err().starts_with("there is no "), "{program}");
    }
    for program in [r#"import "a" as $a; $a"#, r#"include "a"; ."#, r#"module {}; import "a" as $a; $a"#] {
        assert!(check(program).unwrap_err().starts_with("modules are not available"), "{program}");
    }
}

#[test]
fn an_error_points_at_its_place() {
    assert_eq!(
        check(".data[]\n| {\"é\": lenght}\n").unwrap_err(),
        "there is no function lenght/0, at line 2, column 9 of the program:\n  | {\"é\": lenght}\n          ^"
    );
    for (program, place) in
        [("", 1), (".a |\n", 5), ("{a: .b", 7), (".a .b c", 7), ("\"\\q\"", 3), ("[1, é]", 5)]
    {
        let error = check(program).unwrap_err();
        assert!(error.contains(&format!("line 1, column {place} ")), "{error}");
    }
}

#[test]
fn any_text_can_be_checked() {
    let nests =
        [("[", "]"), ("-", ""), ("try ", ""), ("if ", " then . end"), (".|", ""), ("", "+1"), ("", "?")];
    let more = [
        ("\"\\(", ")\""),
        ("{a:", "}"),
        ("{(", "):1}"),
        (".[", "]"),
        (".[", ":]"),
        ("def f:", ";f"),
        ("(", ""),
    ];
    for (open, close) in nests.into_iter().chain(more).chain([("reduce ", " as $x(.;.)"), (". as $x|", "")]) {
        for depth in [30, 60, 8190 / (open.len() + close.len()), 100_000] {
            for middle in [".", ";"] {
                has_arithmetic(&format!("{}{middle}{}", open.repeat(depth), close.repeat(depth)));
            }
        }
    }
    assert!(check(&format!("{}{}", "[".repeat(65), "]".repeat(65))).unwrap_err().contains("64 levels"));
    assert!(check(&" ".repeat(9000)).unwrap_err().contains("8192 bytes"));
}

#[test]
fn only_json_is_read() {
    for input in
        [&b""[..], b"NaN", b"1 # \"", b"{1: 2}", b"[1,]", b"1 2", b"+1", b"01", b"\"\xff\"", b"b\"a\""]
    {
        assert_eq!(run(".", input), Err(Error::NotJson), "{input:?}");
    }
}

#[test]
fn a_refusal_names_the_limit() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(run(".", nested(256)), Ok(nested(256)));
    assert!(run(".", format!(r#""\"{}{}""#, "[".repeat(300), "1".repeat(2000))).is_ok());
    for (program, input, limit) in [
        (".", nested(257), "256 levels"),
        (".", nested(1_000_000), "256 levels"),
        ("[.]", nested(256), "256 levels"),
        (".", "1".repeat(1001), "1000 digits"),
        (".", " ".repeat(LARGEST_INPUT + 1), "8 MiB"),
        (r#""x" * 40000000"#, "null".into(), "32 MiB"),
    ] {
        assert!(
            matches!(run(program, input), Err(Error::OverLimit(text)) if text.contains(limit)),
            "{limit}"
        );
    }
}

#[test]
fn a_raised_error_is_short() {
    assert_eq!(run(r#"1, error("say \"why\"")"#, "null"), Err(Error::Failed(r#"say "why""#.into())));
    assert_eq!(run(r#"error("é" * 100000)"#, "null"), Err(Error::Failed("é".repeat(3999) + "…")));
    assert!(matches!(run("reduce range(60) as $_ (1; [., .]) | error", "null"), Err(Error::Failed(_))));
}

#[test]
fn arithmetic_is_told_from_what_looks_like_it() {
    for program in [".a * 3", "{v: (.a - 1)}", r#""\(.a % 2)""#, ".a += 1", "def f: . / 2; f", ".[1+1:]"] {
        assert!(has_arithmetic(program), "{program}");
    }
    for program in [".[-1]", r#".["a-b"] // "1+1""#, ". # a * b", "1e-3", ".a //= 1", "1 +"] {
        assert!(!has_arithmetic(program), "{program}");
    }
}
