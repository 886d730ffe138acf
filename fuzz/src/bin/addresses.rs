//! Any text as an allowed host, a git remote or the hub's URL: what is read can be written and read again, and no
//! message shows a password.
#![no_main]

use keepon_forge::Repository;
use keepon_hub::Address;
use keepon_sandbox::Host;

const SECRET: &str = "not-a-real-password";

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(host) = text.parse::<Host>() {
        host.matches(text, 443);
        assert_eq!(host.to_string().parse(), Ok(host));
    }
    if let Some(repository) = Repository::named(text, None) {
        assert_eq!(Repository::named(&repository.to_string(), None), Some(repository));
    }
    Address::parse("HUB", Some(text)).ok();
    let (password, rest) = text.split_once(' ').unwrap_or((text, "/shop"));
    if let Err(error) = Address::parse("HUB", Some(&format!("postgres://ada:{password}{SECRET}@db.example{rest}"))) {
        assert!(!error.to_string().contains(SECRET) || text.contains(SECRET), "{error}");
    }
});
