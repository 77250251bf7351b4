//! What must not be committed: keys, tokens, the user's own secrets, dependency folders and very large files.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::paths;
use crate::proof::Change;

pub const MAX_FILE: usize = 10 << 20;

/// The name of a kind of secret, how each starts, and what follows.
const KINDS: &[(&str, &[&str], &str)] = &[
    ("an AWS access key", &["AKIA", "ASIA"], r"[A-Z2-7]{16}\b"),
    ("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], r"\w{36,}"),
    ("a GitLab token", &["glpat-"], r"[\w-]{20,}"),
    ("a model provider's API key", &["sk-ant-", "sk-proj-", "sk-svcacct-", "sk-or-"], r"[\w-]{32,}"),
    ("a model provider's API key", &["sk-"], r"[A-Za-z0-9]{48}\b"),
    ("a Google API key", &["AIza"], r"[\w-]{35}"),
    ("a Slack token", &["xoxb-", "xoxp-", "xoxa-", "xoxr-"], r"\d+-[\w-]{10,}"),
    ("a Stripe key", &["sk_live_", "rk_live_"], r"[A-Za-z0-9]{20,}"),
    ("an npm token", &["npm_"], r"[A-Za-z0-9]{36}\b"),
    ("a PyPI token", &["pypi-AgE"], r"[\w-]{50,}"),
    (
        "a private key",
        &["-----BEGIN "],
        r#"[A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\[nr]|["'+,]|[\w-]+: .*)*([A-Za-z0-9+/=]{8,}([A-Za-z0-9+/=\s]|\\n)*|[A-Za-z0-9+/=]+\s+-----END)"#,
    ),
];

/// The well-known secrets in `text`. A pattern is tried only where its start is, which keeps this fast.
fn tokens(text: &str) -> impl Iterator<Item = (&'static str, &str)> {
    static ENDS: [std::sync::OnceLock<regex_lite::Regex>; KINDS.len()] =
        [const { std::sync::OnceLock::new() }; KINDS.len()];
    KINDS.iter().zip(&ENDS).flat_map(move |((kind, starts, pattern), end)| {
        starts.iter().flat_map(move |start| text.match_indices(start)).filter_map(move |(at, start)| {
            if text[..at].ends_with(char::is_alphanumeric) && !text[..at].ends_with("\\n") {
                return None;
            }
            let rest = &text[at + start.len()..text.floor_char_boundary(at + 8192)];
            let end = end
                .get_or_init(|| regex_lite::Regex::new(&format!(r"\A(?:{pattern})")).expect("the pattern is valid"))
                .find(rest)?
                .end();
            Some((*kind, &text[at..at + start.len() + end])).filter(|(_, token)| !token.ends_with("EXAMPLE"))
        })
    })
}

/// The secret values in the user's `.env` files, each with its name.
#[derive(Debug, Clone, Default)]
pub struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub fn read_env_file(&mut self, file: &str) {
        for (name, value) in file.lines().filter_map(|line| line.trim().trim_start_matches("export ").split_once('=')) {
            let (name, value) = (name.trim(), value.trim());
            let value = match value.chars().next() {
                Some(quote @ ('"' | '\'')) => value[1..].split(quote).next(),
                _ => value.split(" #").next().map(str::trim),
            };
            let value = value.unwrap_or_default();
            let password = regex!(r"://[^/:@]*:([^/@]{8,})@").captures(value).and_then(|found| found.get(1));
            let password = password.map(|found| found.as_str()).filter(|password| is_secret("", password));
            let secrets = is_secret(name, value).then_some(value).into_iter().chain(password);
            self.0
                .extend(secrets.filter(|_| !name.starts_with('#')).map(|secret| (name.to_owned(), secret.to_owned())));
        }
    }

    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let own = self.0.iter().map(|(_, value)| value.as_str()).filter(|value| text.contains(value));
        own.chain(tokens(text).map(|(_, token)| token.trim_end()))
            .fold(text.into(), |masked, secret| masked.replace(secret, "[masked]").into())
    }

    /// What the change adds that must not be committed. `size` is that of the new file.
    pub fn fault(&self, change: &Change, size: usize) -> Option<String> {
        let (path, old, new) = (&change.path, change.old.as_deref().unwrap_or_default(), change.new.as_deref()?);
        if size > MAX_FILE {
            return Some(format!("{path} is over {} MB", MAX_FILE >> 20));
        }
        if let Some((name, _)) = self.0.iter().find(|(_, value)| new.contains(value) && !old.contains(value)) {
            return Some(format!("{path} holds the value of {name} from a .env file"));
        }
        let known: HashSet<_> = tokens(old).collect();
        tokens(new).find(|token| !known.contains(token)).map(|(kind, _)| format!("{path} holds {kind}"))
    }
}

/// `development`, `8080` and `http://localhost:3000` are settings, which code may well repeat.
fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_uppercase();
    let is_named_so = ["KEY", "SECRET", "TOKEN", "PASS", "PWD", "CREDENTIAL", "SALT", "DSN", "WEBHOOK", "PRIVATE"]
        .iter()
        .any(|word| name.contains(word));
    let is_usual =
        ["password", "postgres", "changeme", "localhost", "development"].contains(&value.to_lowercase().as_str());
    let names_a_thing = ["MODEL", "REGION", "ZONE", "NAME", "HOST", "VERSION", "BUCKET", "PROJECT"]
        .iter()
        .any(|word| name.contains(word));
    let is_address = value.contains("://") && !value.contains('@') || value.starts_with(['/', '.', '$']);
    let is_mixed =
        value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic) && !value.contains(' ');
    let has_long_run = value.split(|c: char| !c.is_alphanumeric()).any(|run| run.len() >= 16);
    let is_number = value.chars().all(|c| c.is_ascii_digit() || c == '.');
    match () {
        _ if value.len() < if is_mixed { 6 } else { 8 }
            || is_usual
            || is_number && value.len() < 12
            || is_address && !has_long_run =>
        {
            false
        }
        _ if is_named_so || name.is_empty() => true,
        _ => is_mixed && (has_long_run || value.len() >= 12 && !value.contains(['.', '/', ':']) && !names_a_thing),
    }
}

/// The outermost dependency folder that `path` lies in.
pub fn dependency_folder(path: &str) -> Option<&str> {
    paths::ancestors(path)
        .find(|folder| paths::DEPENDENCY_FOLDERS.contains(&paths::name(folder)) && paths::name(folder) != ".bundle")
}

/// The absolute paths in lines of output that look as if a write was refused.
pub fn refused_writes(output: &str) -> impl Iterator<Item = &str> {
    const SIGNS: [&str; 4] = ["ermission denied", "ead-only file system", "peration not permitted", "ccess is denied"];
    let around = |(at, _)| {
        &output[output.floor_char_boundary(usize::saturating_sub(at, 300))..output.floor_char_boundary(at + 300)]
    };
    let words = SIGNS.into_iter().flat_map(|sign| output.match_indices(sign)).map(around).flat_map(|near| {
        near.lines()
            .flat_map(|line| line.split("\\n"))
            .filter(|line| SIGNS.iter().any(|sign| line.contains(sign)))
            .filter_map(|line| {
                line.rsplit(|c: char| c.is_whitespace() || "'\"`‘’:,()\\".contains(c))
                    .find(|word| word.starts_with('/') && word.len() > 1 && !word.starts_with("//"))
            })
    });
    words.filter(|path| !path.starts_with("/bin/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_write_is_found_with_its_path() {
        let output = "/bin/sh: 1: cannot create /home/a/x: Permission denied\nsee /etc/y\nEACCES: permission denied, mkdir '/opt/z'";
        assert_eq!(refused_writes(output).collect::<std::collections::BTreeSet<_>>(), ["/home/a/x", "/opt/z"].into());
    }

    fn secrets() -> Secrets {
        let mut secrets = Secrets::default();
        secrets.read_env_file("MODE=development\r\nexport API_KEY=\"tea-for-two\" # ours\nURL=http://localhost:3000\nDB=postgres://app:oolong-42@db/shop\n");
        secrets
    }

    fn fault(old: &str, new: &str) -> Option<String> {
        secrets()
            .fault(&Change { path: "a".to_owned(), old: Some(old.to_owned()), new: Some(new.to_owned()) }, new.len())
    }

    #[test]
    fn only_a_new_secret_is_a_fault() {
        let (token, key) =
            (format!("ghp_{}", "a1".repeat(18)), format!("-----BEGIN RSA {} KEY-----\nMIIEowIBAAKC\n", "PRIVATE"));
        assert_eq!(fault("", &format!("t = '{token}'")).unwrap(), "a holds a GitHub token");
        assert_eq!(fault("", &key).unwrap(), "a holds a private key");
        assert_eq!(fault("", "key = 'tea-for-two'").unwrap(), "a holds the value of API_KEY from a .env file");
        assert_eq!(fault(&token, &format!("{token}\nmore")), None);
        assert_eq!(fault("", "development http://localhost:3000 task-ant-hill AKIAIOSFODNN7EXAMPLE"), None);
    }

    #[test]
    fn secrets_are_masked() {
        assert_eq!(secrets().mask("tea-for-two and oolong-42 in development"), "[masked] and [masked] in development");
    }
}
