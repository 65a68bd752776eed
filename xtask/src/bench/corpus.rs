//! Made-up secrets and a made-up build log, the same on every run.

const LETTERS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const HEX: &[u8] = b"0123456789abcdef";
const PREFIXES: &[&str] = &["ghp_", "github_pat_11", "sk-ant-api03-", "sk-proj-", "xoxb-", "npm_"];
const WORDS: &[&str] =
    &["serde", "tokio", "parser", "config", "request", "session", "github", "postgres", "token"];

const LOG_SIZE: usize = 8 << 20;
const LINES_PER_LEAK: usize = 2000;

pub(super) struct Corpus {
    pub(super) secrets: Vec<String>,
    pub(super) log: String,
    /// How many times a secret is in the log.
    leaks: usize,
}

impl Corpus {
    pub(super) fn new(secrets: usize) -> Self {
        let mut random = Random(1);
        let secrets: Vec<_> = (0..secrets).map(|index| random.secret(index)).collect();
        let (mut log, mut leaks) = (String::new(), 0);
        while log.len() < LOG_SIZE {
            log.extend((0..LINES_PER_LEAK).map(|_| random.line() + "\n"));
            log += &format!("+ deploy --with {}\n", secrets[leaks % secrets.len()]);
            leaks += 1;
        }
        Self { secrets, log, leaks }
    }

    /// A masker that finds nothing would be fast for the wrong reason.
    pub(super) fn is_masked_in(&self, output: &[u8]) -> bool {
        String::from_utf8_lossy(output).matches("--with <secret-hidden>\n").count() == self.leaks
    }
}

/// A linear congruential generator.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn text(&mut self, alphabet: &[u8], length: usize) -> String {
        (0..length).map(|_| char::from(self.pick(alphabet))).collect()
    }

    /// One PEM key; of the rest, two in five are URLs with passwords.
    fn secret(&mut self, index: usize) -> String {
        if index == 0 {
            let body: String = (0..25).map(|_| self.text(LETTERS, 64) + "\n").collect();
            return format!("-----BEGIN PRIVATE KEY-----\n{body}-----END PRIVATE KEY-----");
        }
        let (word, value) = (self.pick(WORDS), self.text(LETTERS, 36));
        match index % 5 {
            1 => format!("postgres://{word}:{value}@db.example.com:5432/app"),
            2 => format!("https://{word}:{value}@git.example.com/{word}.git"),
            _ => format!("{}{value}", self.pick(PREFIXES)),
        }
    }

    /// Some lines hold URLs and hashes, which begin as secrets and their encodings do.
    fn line(&mut self) -> String {
        let (one, other, number) = (self.pick(WORDS), self.pick(WORDS), self.below(400));
        match self.below(10) {
            0 | 1 => format!("   Compiling {one}-{other} v1.{number}.0"),
            2 | 3 => format!("test {one}::tests::reads_the_{other}_{number} ... ok"),
            4 => format!("cc -O2 -Wall -Iinclude -c src/{one}/{other}.c -o build/{other}.o"),
            5 => format!("warning: unused variable `{one}`\n  --> src/{other}.rs:{number}:9"),
            6 => format!("npm http fetch GET 200 https://registry.example.com/{one} {number}ms"),
            7 => format!("#{number} extracting sha256:{} done", self.text(HEX, 64)),
            8 => {
                format!("2025-01-01T12:00:00.{number:03}Z \x1b[32mINFO\x1b[0m {one}: {other} ready")
            }
            _ => format!("[{number}/400] Linking CXX shared library lib/lib{one}_{other}.so"),
        }
    }
}
