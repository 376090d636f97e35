// Package spirv turns the debug information of a SPIR-V module into a
// [dwarfgen.Module]. The SPIR-V supplies the files, types, scopes and variables;
// the compiler says only where each instruction and value ended up.
//
// [Parse] the module and [Module.Import] it. For each [Importer.Kernel], call
// [Code.At] with the word that each piece of machine code came from, and
// [Code.Bind] with the place of each result id. [Importer.Finish] records it all.
//
// It reads OpenCL.DebugInfo.100, NonSemantic.Shader.DebugInfo.100 and later, and
// otherwise OpLine and OpName. It does not validate the module.
package spirv
