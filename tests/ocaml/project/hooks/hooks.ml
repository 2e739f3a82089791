let known = ref [ Shapes.Square 3 ]
let report () = Printf.printf "%s: %d\n" STAMP (List.fold_left (fun sum it -> sum + Shapes.area it) 0 !known)
