(* Effects, with stacks that grow and move while they hold roots and handlers. *)

open Effect
open Effect.Deep

type _ Effect.t += Yield : int list -> int Effect.t

exception Stop of int

let rec descend depth held =
  if depth = 0 then perform (Yield held)
  else
    let mine = [ depth; depth * 2 ] in
    let below = try descend (depth - 1) (if depth mod 1000 = 0 then depth :: held else held) with Stop n when depth mod 7 = 0 -> n in
    below + List.length mine + List.hd mine

let run (resume : int -> (int -> int) -> (exn -> int) -> int) =
  match_with (descend 30_000) []
    { retc = Fun.id;
      exnc = raise;
      effc = (fun (type a) (event : a Effect.t) ->
        match event with
        | Yield held -> Some (fun (k : (a, int) continuation) -> Gc.compact (); resume (List.fold_left ( + ) 0 held) (continue k) (discontinue k))
        | _ -> None) }

let () =
  Printf.printf "%d\n" (run (fun sum go _ -> go sum));
  Printf.printf "%d\n" (run (fun sum _ fail -> fail (Stop sum)))

let () =
  let rec forever n = 1 + forever (n + 1) in
  Gc.set { (Gc.get ()) with stack_limit = 100_000 };
  try ignore (forever 0) with Stack_overflow -> print_endline "overflow"
