// Writes a workload's rows with LLVM's MC layer, which has no API for entries.
// See ../README.md. MC takes addresses from code, so the time includes filler
// bytes and an ELF file.
#include <ctime>
#include <llvm/BinaryFormat/ELF.h>
#include <llvm/MC/MCAsmBackend.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCCodeEmitter.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCObjectFileInfo.h>
#include <llvm/MC/MCObjectWriter.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSectionELF.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/MCTargetOptions.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>

#include "../workload.h"

using namespace llvm;
template <class T> using Own = std::unique_ptr<T>;

static void emitRows(const workload *w, MCContext &context, MCStreamer &streamer) {
  static const char filler[FUNCTION_STRIDE] = {};
  for (int i = 0; i < FILE_COUNT; i++)
    streamer.emitDwarfFileDirective(i + 1, "", "f" + std::to_string(i) + ".cl");
  const row *r = w->rows;
  for (size_t f = 0; f < w->functions; f++) {
    streamer.switchSection(
        context.getELFSection(".text.k" + Twine(f), ELF::SHT_PROGBITS, ELF::SHF_ALLOC | ELF::SHF_EXECINSTR));
    for (const row *end = r + w->row_count / w->functions; r < end; r++) {
      unsigned flags = r->is_stmt ? DWARF2_FLAG_IS_STMT : 0;
      streamer.emitDwarfLocDirective(r->file + 1, r->line, r->column, flags, 0, 0, "");
      streamer.emitBytes(StringRef(filler, (r + 1 < end ? r[1].offset : function_size(w, r)) - r->offset));
    }
  }
}

int main(int argc, char **argv) {
  const workload *w = load_workload(argv[1]);

  // The target is set up once and not timed, as in a long-lived JIT.
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86TargetMC();
  Triple triple("x86_64-linux-gnu");
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  MCTargetOptions options;
  Own<MCRegisterInfo> registers(target->createMCRegInfo(triple));
  Own<MCAsmInfo> asmInfo(target->createMCAsmInfo(*registers, triple, options));
  Own<MCSubtargetInfo> cpu(target->createMCSubtargetInfo(triple, "", ""));
  Own<MCInstrInfo> instructions(target->createMCInstrInfo());

  SmallVector<char, 0> object;
  clock_t start = clock();
  for (size_t i = 0; i < w->repeats; i++) {
    object.clear();
    raw_svector_ostream out(object);
    MCContext context(triple, asmInfo.get(), registers.get(), cpu.get(), nullptr, &options);
    Own<MCObjectFileInfo> fileInfo(target->createMCObjectFileInfo(context, false));
    context.setObjectFileInfo(fileInfo.get());
    context.setDwarfVersion(4);
    Own<MCAsmBackend> backend(target->createMCAsmBackend(*cpu, *registers, options));
    auto writer = backend->createObjectWriter(out);
    Own<MCCodeEmitter> emitter(target->createMCCodeEmitter(*instructions, context));
    Own<MCStreamer> streamer(target->createMCObjectStreamer(
        triple, context, std::move(backend), std::move(writer), std::move(emitter), *cpu));
    emitRows(w, context, *streamer);
    streamer->finish();
  }
  printf("%.6f\n", double(clock() - start) / CLOCKS_PER_SEC);

  if (argc > 2) {
    std::error_code failure;
    raw_fd_ostream file(argv[2], failure);
    if (failure) {
      errs() << argv[2] << ": " << failure.message() << "\n";
      return 1;
    }
    file << StringRef(object.data(), object.size());
  }
}
