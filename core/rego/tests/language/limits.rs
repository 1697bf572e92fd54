//! No program and no input overflows the stack, or escapes the meter.

use doorward_object::work::{Allowance, Exhausted};
use doorward_rego::{Error, MAX_CALL_DEPTH, MAX_NESTING, Version};

use crate::{compile, evaluate};

/// Half of what a thread has, which leaves room for the callers.
const STACK_BYTES: usize = 1 << 20;

fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(test).unwrap().join().unwrap();
}

fn run(rules: &str, input: &str, allowance: Allowance) -> Result<Option<String>, Error> {
    evaluate(&compile(rules, Version::V0).unwrap(), input, allowance)
}

fn nested(open: &str, inside: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), inside, &close.repeat(depth)].concat()
}

/// `count` lines, in which `#` is the line's number and `@` is the next.
fn chain(line: &str, count: usize) -> String {
    let numbered = |number: usize| {
        line.replace('#', &number.to_string()).replace('@', &(number + 1).to_string())
    };
    Vec::from_iter((0..count).map(numbered)).join("\n")
}

#[test]
fn syntax_works_up_to_its_depth_and_is_refused_beyond() {
    on_small_stack(|| {
        for (open, close) in [
            ("[", "]"),
            ("(", ")"),
            ("{\"a\": ", "}"),
            ("input[", "]"),
            ("abs(", ")"),
            ("-", ""),
            ("", " + input"),
            ("[1 | ", "]"),
            ("{1: 1 | not ", " with input as 1}"),
            ("[1 | some _ in ", "]"),
            ("every _ in [1] { ", " }"),
        ] {
            for depth in (1..=MAX_NESTING + 1).chain([10_000]) {
                match compile(
                    &format!("p {{ {} }}", nested(open, "input", close, depth)),
                    Version::V0,
                ) {
                    Ok(program) => drop(evaluate(&program, "0", Allowance::Short)),
                    Err(error) => {
                        assert!(
                            error.is_unsupported && depth > MAX_NESTING / 3,
                            "{open} {depth} {error}"
                        )
                    }
                }
            }
        }
    });
}

#[test]
fn calls_stop_at_their_depth_with_room_left_to_compare_deep_values() {
    on_small_stack(|| {
        let input = format!(
            "[{}, {}]",
            nested("{\"a\":", "1", "}", 5_000),
            nested("{\"a\":", "2", "}", 5_000)
        );
        for (link, last) in [
            ("r#(x) { r@(x) }", "r#(x) { {input[0], input[1]} }"),
            ("r#[1] { r@[_] }", "r#[1] { sprintf(\"%v\", input) }"),
            ("r#[k] = 1 { r@[\"a\"]; k := \"a\" }", "r#[k] = 1 { k := json.marshal(input) }"),
            ("r# { r@ with input.x as 1 }", "r# { input[0] == input[1] }"),
        ] {
            for count in [MAX_CALL_DEPTH / 2 - 2, MAX_CALL_DEPTH - 2, 2_000] {
                let first = if link.contains("(x)") { "p = r0(1)" } else { "p = r0" };
                let rules =
                    [first, &chain(link, count), &last.replace('#', &count.to_string())].join("\n");
                let outcome = run(&rules, &input, Allowance::Full);
                assert!(
                    matches!(outcome, Err(Error::Failed(_)) | Ok(None)),
                    "{link} {count} {outcome:?}"
                );
            }
        }
    });
}

#[test]
fn long_bodies_and_deep_inputs_need_no_stack() {
    on_small_stack(|| {
        let input = nested("[", "7", "]", 10_000);
        let long = format!("p = x3000 {{ x0 := input\n{} }}", chain("x@ := [x#[_]][0]", 3_000));
        assert_eq!(
            run(&long, &nested("[", "7", "]", 3_000), Allowance::Full).unwrap().unwrap(),
            "7"
        );
        let walk = "p[x] { walk(input, [_, x]); is_number(x); input == input }";
        assert_eq!(run(walk, &input, Allowance::Full).unwrap().unwrap(), "[7]");
        let deepening = format!("p {{ x0 := input\n{} }}", chain("x@ := [x#]", 3_000));
        assert!(matches!(run(&deepening, "1", Allowance::Full), Err(Error::Failed(_))));
    });
}

#[test]
fn work_and_memory_run_out() {
    let input = format!("{:?}", Vec::from_iter(0..1_000));
    let doubled = format!(
        "p {{ a0 := input; b0 := input\n{}\na60 == b60 }}",
        chain("a@ := [a#, a#]; b@ := [b#, b#]", 60)
    );
    let calls =
        format!("p {{ f0(1) }}\n{}\nf60(x) {{ true }}", chain("f#(x) { f@(x); f@(x) }", 60));
    for (rules, expected) in [
        ("p { input[_]; input[_]; input[_]; false }", Exhausted::Effort),
        (&doubled, Exhausted::Effort),
        (&calls, Exhausted::Effort),
        ("p = [[a, b] | a := input[_]; b := input[_]]", Exhausted::Memory),
    ] {
        let outcome = run(rules, &input, Allowance::Short);
        assert!(
            matches!(outcome, Err(Error::Exhausted(what)) if what == expected),
            "{rules} {outcome:?}"
        );
    }
}

#[test]
fn a_loop_gives_back_the_memory_of_each_turn() {
    let input = format!("{:?}", Vec::from_iter(0..1_500));
    let rules = "p = count([a | a := input[_]; count([b | b := input[_]]) > 0])";
    // Without that, the inner arrays would take more than 50 MB.
    assert_eq!(run(rules, &input, Allowance::Full).unwrap().unwrap(), "1500");
}

#[test]
fn a_program_that_takes_too_long_to_load_is_refused() {
    let ambiguous = format!("p = {}", nested("[a | ", "1", ", 1]", 25));
    let reversed = format!("p {{ {}\nx8000 = 1 }}", chain("x# = x@", 8_000));
    for rules in [ambiguous, reversed, chain("p# = 1", 100_000)] {
        assert!(compile(&rules, Version::V0).err().unwrap().is_unsupported);
    }
}
