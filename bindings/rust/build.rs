//! Builds what `libcroft-prefixed.a` is, from the sources that `native/` links to.
//!
//! It runs the C compiler itself, so that the crate needs no registry.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

/// Folders from which the linker takes what the entry points need.
const LAYERS: [&str; 5] = ["os", "pages", "stack", "recorder", "alloc"];
const ENTRY_POINTS: [&str; 3] = ["libc/native.c", "libc/blocks.c", "libc/unload.c"];

/// As in `cmake/Settings.cmake`. A debug build of the program gets a fast allocator too.
const FLAGS: &str = "-std=gnu11 -O2 -D_GNU_SOURCE -Inative/src -Inative/include -pthread -fPIC \
    -fvisibility=hidden -fno-plt -ftls-model=initial-exec -fno-strict-aliasing \
    -fasynchronous-unwind-tables -ffunction-sections -fdata-sections";

fn cargo_variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo did not set {name}"))
}

/// The words of a setting such as `CC`, under the names that other crates with C in them read.
fn setting(name: &str) -> Vec<String> {
    let target = cargo_variable("TARGET").replace('-', "_");
    let names = [
        format!("{name}_{target}"),
        format!("TARGET_{name}"),
        name.to_owned(),
    ];
    let value = names.iter().find_map(|name| {
        println!("cargo:rerun-if-env-changed={name}");
        env::var(name).ok()
    });
    let value = value.unwrap_or_default();
    value.split_whitespace().map(str::to_owned).collect()
}

/// Returns the command's output.
fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| {
        let program = command.get_program();
        panic!("cannot run {program:?}: {error}. Croft needs a C compiler (set CC) and binutils")
    });
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed:\n{errors}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

struct Toolchain {
    compiler: Vec<String>,
    flags: Vec<String>,
    out: PathBuf,
}

impl Toolchain {
    fn from_environment() -> Self {
        let mut compiler = setting("CC");
        if compiler.is_empty() {
            compiler.push("cc".to_owned());
        }
        let mut flags: Vec<String> = FLAGS.split_whitespace().map(str::to_owned).collect();
        let version = cargo_variable("CARGO_PKG_VERSION");
        flags.push(format!("-DCROFT_VERSION=\"{version}\""));
        if cargo_variable("DEBUG") != "false" {
            flags.push("-g".to_owned());
        }
        if env::var_os("CARGO_FEATURE_DYNAMIC_TLS").is_some() {
            flags.push("-DCROFT_DYNAMIC_TLS".to_owned());
        }
        flags.extend(setting("CFLAGS"));
        flags.push("-fno-lto".to_owned()); // objcopy needs machine code
        let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo did not set OUT_DIR"));
        Self {
            compiler,
            flags,
            out,
        }
    }

    fn cc(&self) -> Command {
        let mut command = Command::new(&self.compiler[0]);
        command.args(&self.compiler[1..]).args(&self.flags);
        command
    }

    /// The compiler knows which `ar` or `objcopy` suits its target.
    fn binutil(&self, name: &str) -> Command {
        Command::new(run(self.cc().arg(format!("-print-prog-name={name}"))).trim())
    }

    fn object_of(&self, source: &Path) -> PathBuf {
        let name = source.to_string_lossy().replace('/', "-");
        self.out.join(name).with_extension("o")
    }

    fn compile(&self, sources: &[PathBuf]) -> Vec<PathBuf> {
        let jobs: usize = cargo_variable("NUM_JOBS").parse().unwrap_or(1);
        thread::scope(|scope| {
            for share in sources.chunks(sources.len() / jobs + 1) {
                scope.spawn(move || {
                    for source in share {
                        let object = self.object_of(source);
                        run(self.cc().arg("-c").arg(source).arg("-o").arg(object));
                    }
                });
            }
        });
        sources.iter().map(|path| self.object_of(path)).collect()
    }

    fn archive(&self, name: &str, objects: &[PathBuf]) -> PathBuf {
        let archive = self.out.join(name);
        fs::remove_file(&archive).ok(); // ar would keep the old members
        run(self.binutil("ar").arg("crs").arg(&archive).args(objects));
        archive
    }
}

fn find_sources(folder: &Path, sources: &mut Vec<PathBuf>) {
    let entries = fs::read_dir(folder)
        .unwrap_or_else(|error| panic!("cannot read Croft's sources in {folder:?}: {error}"));
    for entry in entries {
        let path = entry.expect("cannot list Croft's sources").path();
        if path.is_dir() {
            find_sources(&path, sources);
        } else if path.extension() == Some("c".as_ref()) {
            sources.push(path);
        }
    }
}

fn main() {
    let system = cargo_variable("CARGO_CFG_TARGET_OS");
    let processor = cargo_variable("CARGO_CFG_TARGET_ARCH");
    assert!(
        system == "linux" && ["x86_64", "aarch64"].contains(&processor.as_str()),
        "Croft runs on Linux on x86-64 and aarch64, not on {system} on {processor}"
    );
    println!("cargo:rerun-if-changed=native/src");
    println!("cargo:rerun-if-changed=native/include");

    let root = Path::new("native/src");
    let mut layers = Vec::new();
    for layer in LAYERS {
        find_sources(&root.join(layer), &mut layers);
    }
    // The wrappers of the C library's calls are for libraries that replace malloc.
    layers.retain(|source| !source.starts_with(root.join("os/interpose")));
    layers.sort();
    let tools = Toolchain::from_environment();
    let layers = tools.archive("layers.a", &tools.compile(&layers));
    let entry_points = tools.compile(&ENTRY_POINTS.map(|file| root.join(file)));

    // One object whose internal names are local, so that they cannot clash with other C code.
    let whole = tools.out.join("croft.o");
    let mut link = tools.cc();
    link.args(["-r", "-nostdlib", "-o"]).arg(&whole);
    run(link.args(entry_points).arg(layers));
    let mut localize = tools.binutil("objcopy");
    run(localize.arg("--localize-hidden").arg(&whole));
    tools.archive("libcroft-prefixed.a", &[whole]);

    println!("cargo:rustc-link-search=native={}", tools.out.display());
    println!("cargo:rustc-link-lib=static=croft-prefixed");
}
