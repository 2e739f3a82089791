(* A preprocessor, which puts a string in the place of a word. *)
let () =
  In_channel.with_open_text Sys.argv.(1) In_channel.input_all
  |> String.split_on_char ' '
  |> List.map (function "STAMP" -> {|"area"|} | word -> word)
  |> String.concat " " |> print_string
