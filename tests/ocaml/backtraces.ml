(* Backtraces, with inlined frames, long records, and the locations of joined allocations. *)

let[@inline] inner x = if x > 0 then raise Not_found else x
let[@inline] outer x = inner x + 1
let[@inline never] reraises x = try outer x + 1 with Exit -> 0

let[@inline never] over_many_lines x =
  1 + (failwith


         (string_of_int




            x))

let[@inline never] far_to_the_right x = (* ............................................................................. *) 1 + reraises x

let[@inline never] out_of_bounds a i = Printf.printf "%d" a.(i); 0

let show f =
  try ignore (f 1) with error ->
    Printf.printf "%s\n" (Printexc.to_string error);
    Printexc.print_backtrace stdout

let[@inline never] three_blocks x = (Some x, [ x; x ])

let () =
  Printexc.record_backtrace true;
  List.iter show [ reraises; over_many_lines; far_to_the_right; out_of_bounds [||] ];
  let seen = ref [] in
  let alloc_minor (block : Gc.Memprof.allocation) = seen := block :: !seen; None in
  ignore (Gc.Memprof.start ~sampling_rate:1. ~callstack_size:1 { Gc.Memprof.null_tracker with alloc_minor });
  ignore (Sys.opaque_identity (three_blocks 1));
  Gc.Memprof.stop ();
  !seen |> List.iter (fun (block : Gc.Memprof.allocation) ->
    Printf.printf "%d words: %s" block.size (Printexc.raw_backtrace_to_string block.callstack))
