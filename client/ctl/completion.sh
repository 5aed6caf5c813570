# shellcheck shell=bash
# Bash completion for jostlectl and jostled. Commands, options and choices all come from the program's --help.

_jostle_commands() { sed -n '/^Commands:/,/^$/s/^  \([a-z][a-z-]*\).*/\1/p' <<<"$1"; }

_jostle_options() { sed -n 's/^  \(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p' <<<"$1"; }

_jostle_offer() { mapfile -t COMPREPLY < <(compgen -W "$1" -- "$current"); }

# _jostle_offer_paths default|dirnames leaves them to readline, which quotes them and expands ~.
_jostle_offer_paths() { compopt -o "$1" 2>/dev/null; }

# _jostle_offer_value VALUE_NAME WORDS. Choices are written as "a, b or c".
_jostle_offer_value() {
    local choices='(^|: )(([a-z0-9-]+, )*[a-z0-9-]+ or [a-z0-9-]+)($| \(|;)' list
    if [[ $2 =~ $choices ]]; then
        list=${BASH_REMATCH[2]//,/}
        _jostle_offer "${list/ or / }"
    elif [[ $1 == DIR ]]; then
        _jostle_offer_paths dirnames
    elif [[ $1 =~ ^(FILE|PAGE|PATH|SCENE|A|B)$ ]]; then
        _jostle_offer_paths default
    fi
}

# _jostle_find_value HELP PATTERN offers the value of the first option that the pattern fits with its value's name.
_jostle_find_value() {
    local entry=$'\n'"  $2"$'[ \n]+([^\n]*)'
    local unwrapped=${1//$'\n                  '/ }
    [[ $unwrapped =~ $entry ]] || return 1
    _jostle_offer_value "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}"
    return 0
}

_jostle() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} program=${1/#\~\//$HOME/}
    local help word path=() operands=0 is_value='' usage
    COMPREPLY=()
    # Bash splits --option=value into three words.
    if [[ $current == = ]]; then current=''; elif [[ $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD - 2]}; fi

    help=$("$program" --help 2>/dev/null) || return
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $word == = || $word == help ]]; then
            continue
        elif [[ $is_value ]]; then
            is_value=''
        elif [[ $word == -* ]]; then
            [[ $help != *$'\n'"  $word "[A-Z]* ]] || is_value=yes
        elif grep -qxF -- "$word" <<<"$(_jostle_commands "$help")"; then
            path+=("$word")
            help=$("$program" "${path[@]}" --help 2>/dev/null)
        else
            operands=$((operands + 1))
        fi
    done

    if [[ $previous =~ ^--[a-z-]+$ ]] && _jostle_find_value "$help" "$previous ([A-Z]+)"; then return; fi
    if [[ $current != -* && $help == *$'\nCommands:\n'* ]]; then
        _jostle_offer "$(_jostle_commands "$help")"
        return
    fi
    read -ra usage <<<"${help%%$'\n'*}"
    word=${usage[2 + ${#path[@]} + operands]:-}
    word=${word//[][]/}
    if [[ $current != -* && $word =~ ^[A-Z]+$ ]] && _jostle_find_value "$help" "--[a-z-]+ ($word)"; then return; fi
    _jostle_offer "$(_jostle_options "$help")"
}

complete -F _jostle jostlectl jostled
