type t = Square of int | Oblong of int * int

external product : int -> int -> int = "shapes_product" [@@noalloc]

let area = function Square side -> product side side | Oblong (a, b) -> product a b
