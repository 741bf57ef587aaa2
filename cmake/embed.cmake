# embed_texts(TARGET NAME PATTERN): lets TARGET include NAME, a list of string literals that holds
# the files matching PATTERN. It is made again when one of them changes.
function(embed_texts target name pattern)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(literals "")
  foreach(file IN LISTS files)
    file(READ ${file} text)
    string(APPEND literals "R\"embedded(${text})embedded\",\n")
  endforeach()
  file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/embedded/${name} CONTENT "@literals@" @ONLY)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()
