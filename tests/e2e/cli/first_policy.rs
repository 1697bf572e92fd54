//! Follows docs/guides/write-a-policy.md, and compares the commands' output with the page's.

use std::fs;

use doorward_e2e::process::{program, run};
use doorward_e2e::{Folder, in_repository};

/// The words in backticks that follow `lead` in a paragraph.
fn quoted_after<'a>(prose: &'a str, lead: &str) -> Option<Vec<&'a str>> {
    Some(prose.split_once(lead)?.1.split('`').skip(1).step_by(2).collect())
}

#[test]
fn the_page_shows_what_the_commands_print() {
    let page = fs::read_to_string(in_repository("docs/guides/write-a-policy.md")).unwrap();
    let (folder, mut commands) = (Folder::default(), 0);
    let read = |file: &str| fs::read_to_string(folder.path(file)).unwrap_or_default();
    for [prose, block] in Vec::from_iter(page.split("```")).as_chunks().0 {
        let prose = prose.replace('\n', " ");
        if let Some(words) = quoted_after(&prose, "Change ") {
            folder.write(
                "no-privileged.yaml",
                read("no-privileged.yaml").replace(words[0], words[1]),
            );
        }
        if let Some(yaml) = block.strip_prefix("yaml\n") {
            let file = quoted_after(&prose, "Save this as")
                .or(quoted_after(&prose, "to the end of"))
                .unwrap()[0];
            folder.write(file, read(file) + yaml);
            continue;
        }
        let (command, shown) =
            block.strip_prefix("console\n$ doorward ").unwrap().split_once('\n').unwrap();
        let (command, wanted) = command.split_once(" | grep ").unwrap_or((command, ""));
        let ran =
            run(program("doorward").args(command.split(' ')).current_dir(folder.path("")), "");
        let printed = Vec::from_iter(ran.out.lines().filter(|line| line.contains(wanted)));
        // The page shortens long lines.
        let is_shown = |(printed, shown): (&&str, &str)| {
            shown.strip_suffix("...").map_or(*printed == shown, |start| printed.starts_with(start))
        };
        let is_alike = printed.len() == shown.lines().count()
            && printed.iter().zip(shown.lines()).all(is_shown);
        assert!(is_alike && ran.err.is_empty(), "{command}:\n{}{}", ran.out, ran.err);
        commands += 1;
    }
    assert_eq!(commands, 5);
}
