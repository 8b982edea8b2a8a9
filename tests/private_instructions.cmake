# Fails if the AVX objects define a function that the linker could also give to other code, which would then
# crash on an older processor. Everything in them has to be inlined, or to be in the instruction set's namespace.
foreach(object ${OBJECTS})
  execute_process(COMMAND ${NM} --defined-only --extern-only ${object} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " [TW] [^\n]+" functions "${symbols}")
  if(NOT functions)
    message(FATAL_ERROR "${object} defines no function")
  endif()
  list(FILTER functions EXCLUDE REGEX "[0-9]avx(2|512)")
  if(functions)
    message(FATAL_ERROR "${object} shares ${functions}")
  endif()
endforeach()
