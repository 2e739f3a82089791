//! The bodies of functions are found without being split into tokens, and are read on several threads.

use std::fmt::Write;

/// Each would mislead a search for the end of its body, or for the symbols that it defines.
const BODIES: &[&str] = &[
    "// } \" {\n return %0",
    "%\"} // \\\"\" = move %0 // {\n return %\"} // \\\"\"",
    "if %0 { %07 = const 1 } else { %07 = const 2 }; %7 = add %07, %0; %8 = add %\"7\", %\"07\"; return %8",
    "jump @NAME.at\n label @NAME.at\n return %0",
    "jump @NAME.at\n label // why not\r @NAME.at\n return %0",
    "%r = call %0(NUMBER): (i64, ...) -> i64\n %wide: i128 = const 5\n return %r",
    "variable \"vNUMBER\": $int = %0\n return %0",
];

/// Enough for several threads.
fn text() -> String {
    let mut text = String::from("type $int = signed \"int\" 8\n");
    for (number, body) in (0..4000).zip(BODIES.iter().cycle()) {
        let body = body.replace("NAME", &format!("f{number}")).replace("NUMBER", &number.to_string());
        let brace = if number % 2 == 0 { " {" } else { "\n{" };
        writeln!(text, "export func @f{number}(%0: i64) -> i64{brace}\n {body}\n}} data @d{number} {{ i8 1 }}")
            .unwrap();
    }
    text
}

#[test]
fn threads_read_the_same_module() {
    let (text, options) =
        (text(), machlift::Options::for_target("x86_64-linux-gnu").unwrap().optimise(false).debug(true));
    let read = |threads| {
        let module = mach::parse_or_list_errors(&text, threads).unwrap();
        (module.to_string(), machlift::compile(&module, &options).unwrap())
    };
    let alone = read(1);
    assert_eq!(alone.0.matches("func @").count(), 4000);
    assert!(alone.0.contains(" = add %7, %07"));
    assert!([2, 3, 5].into_iter().all(|threads| read(threads) == alone));
}

#[test]
fn threads_list_the_same_errors() {
    let faulty = text().replace("(12)", "(%twelve)").replace("(3995)", "(@nobody)");
    let places = |text: &str, threads| -> Vec<usize> {
        mach::parse_or_list_errors(text, threads).unwrap_err().iter().map(|it| it.offset().unwrap()).collect()
    };
    for threads in [1, 4] {
        assert_eq!(places(&faulty, threads), ["%twelve", "@nobody"].map(|it| faulty.find(it).unwrap()));
        // A faulty token hides the others, since it leaves the ends of the bodies in doubt.
        let worse = faulty.replace("(2000)", "(?)");
        assert_eq!(places(&worse, threads), [worse.find('?').unwrap()]);
    }
}
