# Sources that the build writes: embedded files, the table of commands, and Chakra's messages.
set(generated_dir ${PROJECT_BINARY_DIR}/generated)

file(GLOB_RECURSE embedded_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     platforms/presets/* workloads/presets/* workloads/import/assets/* analysis/kit/assets/*
     reports/assets/* cli/assets/*)
list(TRANSFORM embedded_files PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE embedded_paths)
file(CONFIGURE OUTPUT ${generated_dir}/embedded.list CONTENT "${embedded_files}")
add_custom_command(
  OUTPUT ${generated_dir}/embedded.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUT=${generated_dir}
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${embedded_paths} ${generated_dir}/embedded.list cmake/embed.cmake
  VERBATIM)
set(generated_sources ${generated_dir}/embedded.c)

# Each cli/commands/NAME.c defines `const Command NAME_command`; `commands` lists them all, then NULL.
file(GLOB command_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cli/commands/*.c)
set(text "#include \"cli/command.h\"\n")
set(rows "")
foreach(file ${command_files})
  get_filename_component(name ${file} NAME_WE)
  string(APPEND text "extern const Command ${name}_command;\n")
  string(APPEND rows "&${name}_command, ")
endforeach()
string(APPEND text "const Command *const commands[] = {${rows}NULL};\n")
file(CONFIGURE OUTPUT ${generated_dir}/commands.c CONTENT "${text}")
list(APPEND generated_sources ${generated_dir}/commands.c)

add_custom_command(
  OUTPUT ${generated_dir}/chakra.pb-c.c ${generated_dir}/chakra.pb-c.h
  COMMAND ${PROTOC} --plugin=${PROTOC_GEN_C} --c_out=${generated_dir}
          --proto_path=${PROJECT_SOURCE_DIR}/traces/chakra chakra.proto
  DEPENDS ${PROJECT_SOURCE_DIR}/traces/chakra/chakra.proto
  VERBATIM)
list(APPEND generated_sources ${generated_dir}/chakra.pb-c.c)
set_source_files_properties(${generated_dir}/chakra.pb-c.c PROPERTIES COMPILE_OPTIONS -w)

# Journals and shards are keyed on all that decides a case's result.
file(GLOB_RECURSE deciding_files CONFIGURE_DEPENDS base/* platforms/* sim/* workloads/* traces/* run/*)
list(FILTER deciding_files INCLUDE REGEX "\\.(c|cpp|h|json)$")
file(CONFIGURE OUTPUT ${generated_dir}/revision.list CONTENT "${deciding_files}")
add_custom_command(
  OUTPUT ${generated_dir}/revision.c
  COMMAND ${CMAKE_COMMAND} -DOUT=${generated_dir} -P ${PROJECT_SOURCE_DIR}/cmake/revision.cmake
  DEPENDS ${deciding_files} ${generated_dir}/revision.list cmake/revision.cmake
  VERBATIM)
list(APPEND generated_sources ${generated_dir}/revision.c)
