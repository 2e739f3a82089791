(* Loops that never allocate must poll, or the collection that another domain asks for would wait for ever. *)

let stop = Atomic.make false
let started = Atomic.make 0
let key = Domain.DLS.new_key (fun () -> ref 0)

let in_a_loop () = while not (Atomic.get stop) do () done
let rec by_tail_call () = if not (Atomic.get stop) then by_tail_call ()
let rec ping n = if not (Atomic.get stop) then pong (n + 1) and pong n = ping (n + 1)
let rec indirectly self = if not (Atomic.get stop) then (Sys.opaque_identity indirectly) self
let through_a_handler () = while try if Atomic.get stop then false else raise_notrace Exit with Exit -> true do () done

let rec many_ways n =
  match n land 3 with
  | _ when Atomic.get stop -> ()
  | 0 -> many_ways (n + 1) | 1 -> many_ways (n + 5) | 2 -> many_ways (n + 9) | _ -> many_ways (n - 3)

let spin index body =
  let held = List.init 10 (fun i -> i * index) in
  Domain.DLS.get key := index;
  Atomic.incr started;
  body ();
  List.fold_left ( + ) !(Domain.DLS.get key) held

let () =
  let bodies = [ in_a_loop; by_tail_call; (fun () -> ping 0); (fun () -> indirectly 0); through_a_handler; (fun () -> many_ways 0) ] in
  let domains = List.mapi (fun index body -> Domain.spawn (fun () -> spin index body)) bodies in
  while Atomic.get started < List.length bodies do Domain.cpu_relax () done;
  for _ = 1 to 3 do Gc.minor () done;
  Atomic.set stop true;
  List.iter (fun domain -> Printf.printf "%d\n" (Domain.join domain)) domains
