# shellcheck shell=bash
expect "$(parse <<<'2030-01-02,books,12.5')" '1250 books'
expect "$(parse <<<'2030-01-02,bus,0.08')" '8 bus'
expect "$(parse <<<'date,category,amount')" ''
