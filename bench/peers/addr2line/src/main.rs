// Looks up each address on standard input in a binary with gimli's addr2line crate.
// It prints two lines for each frame: the function, then the file and the line.
use std::error::Error;
use std::io::{self, BufRead, Write};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("name a binary")?;
    let mapped = unsafe { memmap2::Mmap::map(&std::fs::File::open(path)?)? };
    let binary = addr2line::object::File::parse(&*mapped)?;
    let context = addr2line::Context::new(&binary)?;
    let mut out = io::BufWriter::new(io::stdout().lock());
    for query in io::stdin().lock().lines() {
        let address = u64::from_str_radix(query?.trim_start_matches("0x"), 16)?;
        let mut frames = context.find_frames(address)?;
        while let Some(frame) = frames.next()? {
            if let Some(function) = frame.function {
                writeln!(out, "{}", function.raw_name()?)?;
            }
            if let Some(at) = frame.location {
                writeln!(out, "{}:{}", at.file.unwrap_or("??"), at.line.unwrap_or(0))?;
            }
        }
    }
    Ok(out.flush()?)
}
