//! Writes a workload with gimli::write. See ../README.md.
use gimli::write::*;
use gimli::{constants as c, Encoding, Format, LineEncoding, LittleEndian};
use std::io::Read;

const FUNCTION_STRIDE: u64 = 0x2000;
const ROW_WORDS: usize = 3; // offset, line, column | file << 16 | is_stmt << 24
const VARIABLE_WORDS: usize = 15; // name, type, line, 4 x (from, to, slot)
const SLOT_COUNT: usize = 64;
const TYPE_SIZES: usize = 4;
const TEXT_WORDS: usize = 16; // a length in one byte, and then the bytes

extern "C" {
    fn clock() -> i64; // processor time in microseconds
}

struct Workload {
    repeats: usize,
    rows: Vec<u32>,
    variables: Vec<u32>,
    file_names: Vec<Vec<u8>>,
    type_names: Vec<Vec<u8>>,
    inline_names: Vec<Vec<u8>>,
    function_names: Vec<Vec<u8>>,
    variable_names: Vec<Vec<u8>>,
    expressions: Vec<Vec<u8>>,
}

fn numbered(prefix: &str, suffix: &str, n: u32) -> Vec<Vec<u8>> {
    (0..n).map(|i| format!("{prefix}{i}{suffix}").into_bytes()).collect()
}

fn texts(words: Vec<u32>) -> Vec<Vec<u8>> {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    bytes.chunks(4 * TEXT_WORDS).map(|field| field[1..][..field[0] as usize].to_vec()).collect()
}

fn load(path: &str) -> Workload {
    let mut input = std::io::BufReader::new(std::fs::File::open(path).unwrap());
    let mut words = |n: usize| -> Vec<u32> {
        let mut word = [0; 4];
        (0..n).map(|_| input.read_exact(&mut word).map(|_| u32::from_le_bytes(word)).unwrap()).collect()
    };
    let [repeats, functions, inlines, rows, variables]: [u32; 5] = words(5).try_into().unwrap();
    Workload {
        repeats: repeats as usize,
        variable_names: texts(words(5000 * TEXT_WORDS)),
        expressions: texts(words(4 * SLOT_COUNT * TYPE_SIZES * TEXT_WORDS)),
        rows: words(rows as usize * ROW_WORDS),
        variables: words(variables as usize * VARIABLE_WORDS),
        file_names: numbered("f", ".cl", 8),
        type_names: numbered("t", "", 16),
        inline_names: numbered("inl", "", inlines),
        function_names: numbered("kernel_", "", functions),
    }
}

fn lines(w: &Workload, encoding: Encoding) -> LineProgram {
    let name = |s: &[u8]| LineString::String(s.to_vec());
    let mut program = LineProgram::new(encoding, LineEncoding { minimum_instruction_length: 4, ..Default::default() }, name(b"."), name(b"f0.cl"), None);
    let directory = program.default_directory();
    let files: Vec<_> = w.file_names.iter().map(|n| program.add_file(name(n), directory, None)).collect();
    for (f, rows) in w.rows.chunks(w.rows.len() / w.function_names.len()).enumerate() {
        program.begin_sequence(Some(Address::Constant(f as u64 * FUNCTION_STRIDE)));
        for r in rows.chunks_exact(ROW_WORDS) {
            let row = program.row();
            row.address_offset = r[0] as u64;
            row.line = r[1] as u64;
            row.column = r[2] as u16 as u64;
            row.file = files[(r[2] >> 16) as u8 as usize];
            row.is_statement = r[2] >> 24 != 0;
            program.generate_row();
        }
        let last = rows[rows.len() - ROW_WORDS] as u64;
        program.end_sequence(if w.variables.is_empty() { last + 16 } else { FUNCTION_STRIDE });
    }
    program
}

fn locations(w: &Workload, variable: &[u32], pc: u64) -> LocationList {
    let list = variable[3..].chunks_exact(3).enumerate().map(|(k, live)| {
        let index = (k * SLOT_COUNT + live[2] as usize) * TYPE_SIZES + variable[1] as usize % TYPE_SIZES;
        let data = Expression::raw(w.expressions[index].clone());
        Location::OffsetPair { begin: pc + live[0] as u64, end: pc + live[1] as u64, data }
    });
    LocationList(list.collect())
}

fn entries(w: &Workload, unit: &mut Unit) {
    use AttributeValue as V;
    let name = |s: &Vec<u8>| (c::DW_AT_name, V::String(s.clone()));
    let low = |pc| (c::DW_AT_low_pc, V::Address(Address::Constant(pc)));
    macro_rules! entry {
        ($parent:expr, $tag:ident, $($attribute:expr),*) => {{
            let id = unit.add($parent, c::$tag);
            let entry = unit.get_mut(id);
            $(let (key, value) = $attribute; entry.set(key, value);)*
            id
        }};
    }
    let root = unit.root();
    for (key, value) in [name(&w.file_names[0]), low(0)] {
        unit.get_mut(root).set(key, value);
    }
    let types: Vec<_> = w.type_names.iter().enumerate()
        .map(|(i, n)| entry!(root, DW_TAG_base_type, name(n),
            (c::DW_AT_encoding, V::Data1(5)), (c::DW_AT_byte_size, V::Data1(1 << (i % 4)))))
        .collect();
    let origins: Vec<_> = w.inline_names.iter()
        .map(|n| entry!(root, DW_TAG_subprogram, name(n), (c::DW_AT_inline, V::Data1(1))))
        .collect();
    for (f, variables) in w.variables.chunks(w.variables.len() / w.function_names.len()).enumerate() {
        let pc = f as u64 * FUNCTION_STRIDE;
        let function = entry!(root, DW_TAG_subprogram, name(&w.function_names[f]),
            low(pc), (c::DW_AT_high_pc, V::Udata(FUNCTION_STRIDE)));
        for v in variables.chunks_exact(VARIABLE_WORDS) {
            let list = unit.locations.add(locations(w, v, pc));
            entry!(function, DW_TAG_variable, name(&w.variable_names[v[0] as usize]),
                (c::DW_AT_type, V::UnitRef(types[v[1] as usize])),
                (c::DW_AT_decl_line, V::Udata(v[2] as u64)),
                (c::DW_AT_location, V::LocationListRef(list)));
        }
        for (j, &origin) in origins.iter().enumerate() {
            entry!(function, DW_TAG_inlined_subroutine, (c::DW_AT_abstract_origin, V::UnitRef(origin)),
                low(pc + 512 * j as u64), (c::DW_AT_high_pc, V::Udata(256)),
                (c::DW_AT_call_line, V::Data1(j as u8 + 1)));
        }
    }
}

fn build(w: &Workload) -> Sections<EndianVec<LittleEndian>> {
    let encoding = Encoding { format: Format::Dwarf32, version: 5, address_size: 8 };
    let mut dwarf = DwarfUnit::new(encoding);
    if !w.rows.is_empty() {
        dwarf.unit.line_program = lines(w, encoding);
    }
    if !w.variables.is_empty() {
        entries(w, &mut dwarf.unit);
    }
    let mut sections = Sections::new(EndianVec::new(LittleEndian));
    dwarf.write(&mut sections).unwrap();
    sections
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let w = load(&args[1]);
    let start = unsafe { clock() };
    let mut sections = build(&w);
    for _ in 1..w.repeats {
        sections = std::hint::black_box(build(&w));
    }
    println!("{:.6}", (unsafe { clock() } - start) as f64 / 1e6);
    if let Some(output) = args.get(2) {
        sections.for_each(|id, s| std::fs::write(format!("{output}{}", id.name()), s.slice())).unwrap();
    }
}
