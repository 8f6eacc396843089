# Sources that the build writes: embedded files, and the tables of commands and workload kinds.
set(generated_dir ${PROJECT_BINARY_DIR}/generated)

file(GLOB_RECURSE embedded_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     platforms/presets/* workloads/presets/* analysis/presets/* reports/assets/* cli/assets/*)
list(TRANSFORM embedded_files PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE embedded_paths)
file(CONFIGURE OUTPUT ${generated_dir}/embedded.list CONTENT "${embedded_files}")
add_custom_command(
  OUTPUT ${generated_dir}/embedded.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUT=${generated_dir}
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${embedded_paths} ${generated_dir}/embedded.list cmake/embed.cmake
  VERBATIM)
set(generated_sources ${generated_dir}/embedded.c)

# Each FOLDER/NAME.c defines `const TYPE NAME_SUFFIX`; TABLE lists them all, then NULL.
function(generate_table table type suffix folder header)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.c)
  set(text "#include \"${header}\"\n")
  set(rows "")
  foreach(file ${files})
    get_filename_component(name ${file} NAME_WE)
    string(APPEND text "extern const ${type} ${name}_${suffix};\n")
    string(APPEND rows "&${name}_${suffix}, ")
  endforeach()
  string(APPEND text "const ${type} *const ${table}[] = {${rows}NULL};\n")
  file(CONFIGURE OUTPUT ${generated_dir}/${table}.c CONTENT "${text}")
  set(generated_sources ${generated_sources} ${generated_dir}/${table}.c PARENT_SCOPE)
endfunction()
generate_table(commands Command command cli/commands cli/command.h)
generate_table(workload_kinds WorkloadKind kind analysis/kinds analysis/kind.h)

include(${PROJECT_SOURCE_DIR}/cmake/protobuf.cmake OPTIONAL)
