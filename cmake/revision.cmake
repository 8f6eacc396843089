# Writes OUT/revision.c, with a hash of every file that OUT/revision.list names.
file(READ ${OUT}/revision.list files)
set(hashes "")
foreach(file ${files})
  file(SHA256 ${file} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 hash "${hashes}")
string(SUBSTRING ${hash} 0 12 hash)
file(WRITE ${OUT}/revision.c
     "#include \"run/sweep/journal.h\"\nconst char prerun_revision[] = PRERUN_VERSION \"+${hash}\";\n")
