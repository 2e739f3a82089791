(* The order of evaluation, fused products, and addresses inside strings. *)

let note text value = print_string text; value
let[@inline never] pair a b = Printf.printf " %d %d\n" a b

let () =
  pair (note "a" 1) (note "b" 2);
  let local = ref 1 in
  pair (local := 2; 0) !local;
  let shared = Sys.opaque_identity (ref 1) in
  pair (shared := 2; 0) !shared;
  pair !shared (shared := 3; 0);
  let empty = Sys.opaque_identity [||] in
  (try pair empty.(0) (note "c" 0) with Invalid_argument _ -> print_endline " left");
  (try pair (note "d" 0) empty.(0) with Invalid_argument _ -> print_endline " right");
  ignore (Sys.opaque_identity (note "e" 0, [ note "f" 0; note "g" 0 ]))

let[@inline never] same (x : float) = x

let[@inline never] products a b c =
  let bound = a *. b in
  [ a *. b +. c; c +. a *. b; c -. a *. b; a *. b -. c; bound +. c; -.(a *. b) +. c; a *. b -. c *. c; same a *. b +. c; a *. b +. same c ]

let () =
  List.iter (Printf.printf "%h\n") (products 0.1 10. (-1.) @ products 0.1 10. 1.);
  List.iter (fun x -> Printf.printf "%d %Ld\n" (int_of_float (same x)) (Int64.of_float (same x))) [ 1e30; -1e30; nan; -2.5 ];
  List.iter (fun n -> Printf.printf "%Ld %Ld\n" (Int64.div Int64.min_int n) (Int64.rem Int64.min_int n)) [ -1L; 7L ]

let[@inline never] fill bytes i =
  let before = Bytes.unsafe_get bytes i in
  let blocks = Sys.opaque_identity (before, i) in
  Bytes.unsafe_set bytes i 'x';
  blocks

let () =
  let lost = ref 0 in
  for i = 0 to 100_000 do
    let bytes = Bytes.make (1 + i mod 20) '.' in
    ignore (fill bytes 0);
    if Bytes.get bytes 0 <> 'x' then incr lost
  done;
  Printf.printf "%d lost\n" !lost
