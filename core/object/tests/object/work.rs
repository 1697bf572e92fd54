//! Buffers that grow under a meter.

use doorward_object::work::{Account, Allowance, Exhausted, Meter};

const ALLOWANCE: Allowance = Allowance::Inline;

#[test]
fn a_text_and_its_earlier_buffer_fit_the_allowance_together() {
    for step in [1, 7, 1_000, 100_000] {
        let account = Account::new(ALLOWANCE);
        let meter = Meter::new(&account);
        let mut text = String::new();
        let mut moves = 0;
        let mut earlier = 0;
        while meter.reserve(&mut text, step).is_ok() {
            text.push_str(&"a".repeat(step));
            if text.capacity() != earlier {
                assert!(earlier + text.capacity() <= ALLOWANCE.memory(), "{step}");
                moves += 1;
            }
            earlier = text.capacity();
        }
        assert!(text.len() + step > ALLOWANCE.memory() / 2, "{step} stopped at {}", text.len());
        assert!(moves < 20, "{step} moved {moves} times");
    }
}

#[test]
fn a_list_shares_the_allowance_with_what_is_held() {
    let account = Account::new(ALLOWANCE);
    let meter = Meter::new(&account);
    meter.hold(ALLOWANCE.memory() - 1_600).unwrap();
    let mut list = Vec::new();
    let outcome = (0..1_000_u64).try_for_each(|item| meter.push(&mut list, item));
    assert_eq!(outcome, Err(Exhausted::Memory));
    assert_eq!([list.len(), list.capacity()], [100, 100]);
}
