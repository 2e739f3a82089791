# The same project without dune. OCAMLOPT may be `ocamlfind ocamlopt`.
OCAMLOPT = ocamlopt
COMPILE = $(OCAMLOPT) -g -I shapes -I hooks -I +dynlink

all: app/app.exe plugin/plugin.cmxs

stamp/stamp.exe: stamp/stamp.ml
	$(COMPILE) $< -o $@
shapes/shapes.cmx: shapes/shapes.ml
	$(COMPILE) -c $<
hooks/hooks.cmx: hooks/hooks.ml shapes/shapes.cmx stamp/stamp.exe
	$(COMPILE) -pp stamp/stamp.exe -c $<
app/app.exe: shapes/stubs.c shapes/shapes.cmx hooks/hooks.cmx app/app.ml
	$(COMPILE) -linkall dynlink.cmxa $^ -o $@
plugin/plugin.cmxs: plugin/plugin.ml hooks/hooks.cmx
	$(COMPILE) -shared $< -o $@
