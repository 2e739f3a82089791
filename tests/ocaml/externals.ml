(* Calls of C, with arguments on the stack, unboxed, and back into OCaml. *)

external ten : int -> int -> int -> int -> int -> int -> int -> int -> string -> int -> string = "unused" "test_ten"

external mixed :
  (int32[@unboxed]) -> (float[@unboxed]) -> (int[@untagged]) -> (int64[@unboxed]) -> int -> int -> int -> int -> int ->
  (int32[@unboxed]) -> (int32[@unboxed]) -> (float[@unboxed]) = "unused" "test_mixed" [@@noalloc]

external negate : (int32[@unboxed]) -> (int32[@unboxed]) = "unused" "test_negate" [@@noalloc]
external call_back : (string -> string) -> string -> string = "test_call_back"

let () =
  let held = String.make 3 'h' in
  for i = 1 to 3 do
    print_endline (ten 1 2 3 4 5 6 7 8 held i ^ held);
    Printf.printf "%g %ld\n" (mixed (-1l) 0.5 (-i) 4L 5 6 7 8 9 (-10l) 11l) (negate (Int32.of_int i))
  done;
  print_endline (call_back (fun text -> Gc.compact (); text ^ held) held);
  try ignore (call_back failwith held) with Failure text -> print_endline (text ^ held)
